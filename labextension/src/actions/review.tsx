/** Deciding on the agent's changes. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import React from 'react';

import { counted } from '../format';
import { hasCode, messageOf } from '../host/errors';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import type { Lab } from '../views/context';
import { DiffView } from '../views/diff';

export function accept(agent: NotebookAgent, session: LiveSession, paths: string[], lab: Lab) {
  return write(agent, session, lab, 'Accept', () => session.request('accept', { paths }));
}

export function revert(agent: NotebookAgent, session: LiveSession, lab: Lab) {
  return write(agent, session, lab, 'Revert', () => session.request('revert', {}));
}

export function reject(agent: NotebookAgent, session: LiveSession, paths: string[]) {
  return agent.attempt(null, async () => {
    await session.reject(paths);
    const text = `Rejected ${counted(paths.length, 'change')}. Undo takes that back.`;
    agent.update({ message: { level: 'info', text } });
  });
}

export function showWide(path: string, diff: string) {
  return showDialog({
    title: path,
    body: (
      <div className="ak-preview">
        <DiffView diff={diff} label={`Changes to ${path}`} />
      </div>
    ),
    buttons: [Dialog.cancelButton({ label: 'Close' })],
  });
}

function write(
  agent: NotebookAgent,
  session: LiveSession,
  lab: Lab,
  verb: 'Accept' | 'Revert',
  request: () => Promise<string[]>,
) {
  return agent.attempt(`${verb}ing`, async () => {
    // A refusal may come of an edit that the view has not seen.
    const paths = await request()
      .catch((error: unknown) => {
        // Its last line is advice for a program.
        throw hasCode(error, 'CONFLICT') ? new Error(messageOf(error).replace(/\n.*$/, '')) : error;
      })
      .finally(() => session.touch());
    const unsaved = await lab.editors.reload(paths);
    const text = `${verb}ed ${counted(paths.length, 'change')}.`;
    const stale = ` ${unsaved.join(', ')} is open with unsaved edits, so it shows the old version.`;
    agent.update({
      message: unsaved.length ? { level: 'warning', text: text + stale } : { level: 'info', text },
    });
  });
}
