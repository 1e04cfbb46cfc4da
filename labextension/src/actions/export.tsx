/** Writing a session as a notebook. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import React from 'react';

import { hasCode } from '../host/errors';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import type { ExportReport } from '../protocol';
import type { Lab } from '../views/context';
import { submit, TextField, WouldReplace } from './forms';

interface Choices {
  path: string;
  clean: boolean;
  state: boolean;
}

export function exportSession(agent: NotebookAgent, session: LiveSession, lab: Lab, at?: number) {
  const suggestion = `${PathExt.basename(agent.path, '.ipynb')}-${session.info.name}.ipynb`;
  const form = {
    title: at === undefined ? 'Export as a notebook' : `Export up to turn ${at}`,
    verb: 'Export',
    working: ({ clean }: Choices) => (clean ? 'Exporting, and running it' : 'Exporting'),
    fields: <Fields path={suggestion} />,
    read: (data: FormData) => {
      const given = (data.get('path') as string).trim() || suggestion;
      const path = /\.ipynb$/i.test(given) ? given : `${given}.ipynb`;
      return { path, clean: data.has('clean'), state: data.has('state') };
    },
  };
  return submit(agent, form, async (choices, overwrite) => {
    const path = PathExt.join(PathExt.dirname(agent.panel.context.path), choices.path);
    const opened = lab.editors.at(path);
    if (opened?.model.dirty && !overwrite) {
      throw new WouldReplace(`${choices.path} is open with unsaved edits, which would be lost.`);
    }
    const report = await session
      .request('export', { ...choices, at, overwrite })
      .catch((error: unknown) => {
        throw hasCode(error, 'ALREADY_EXISTS')
          ? new WouldReplace(`You already have a file named ${choices.path}.`)
          : error;
      });
    await opened?.revert();
    void showReport(report, choices.path).then(
      open => open && lab.commands.execute('docmanager:open', { path }),
    );
  });
}

/** Returns whether the user wants the notebook opened. */
async function showReport(report: ExportReport, path: string): Promise<boolean> {
  const { button } = await showDialog({
    title: 'Exported',
    body: (
      <div className="ak-report">
        <p>Wrote {path}.</p>
        {report.notes.map(note => (
          <p key={note}>{note}</p>
        ))}
      </div>
    ),
    buttons: [Dialog.cancelButton({ label: 'Close' }), Dialog.okButton({ label: 'Open' })],
  });
  return button.accept;
}

function Fields({ path }: { path: string }) {
  return (
    <>
      <TextField label="File, from the notebook's folder" name="path" value={path} />
      <label className="ak-choice">
        <input type="checkbox" name="clean" />
        <span>
          Clean and check
          <small>Drop failed steps, pin packages, and run it in a fresh kernel.</small>
        </span>
      </label>
      <label className="ak-choice">
        <input type="checkbox" name="state" />
        <span>
          Include the data
          <small>Write its variables, files and packages, and what you passed in, beside it.</small>
        </span>
      </label>
    </>
  );
}
