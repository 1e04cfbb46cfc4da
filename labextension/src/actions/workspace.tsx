/** Moving variables and files between a session and the user. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import React from 'react';

import { hasCode } from '../host/errors';
import { base64, checkSize } from '../host/files';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import { isBusy, pull, sleep } from '../notebook/kernel';
import { Lab, LabContext } from '../views/context';
import { FilePreview, previewLimit } from '../views/preview';
import { Value } from '../views/value';
import { confirm, replacing } from './dialogs';

const RETRY_MS = 250;

export async function pullVariable(agent: NotebookAgent, session: LiveSession, name: string) {
  const copy = (trust: boolean, overwrite: boolean) =>
    pull(agent.panel, agent.server, session.info, name, { trust, overwrite });
  const warning =
    `${name} can only be copied as a pickle. Loading it can run any code in your notebook's ` +
    "kernel, outside the agent's sandbox.";

  if (!(await kernelIsFree(agent, name))) {
    return;
  }
  await agent.attempt(`Copying ${name}`, async () => {
    const copied = await replacing(`a variable named ${name}`, async overwrite => {
      try {
        await copy(false, overwrite);
      } catch (error) {
        if (!hasCode(error, 'TRUST_REQUIRED')) {
          throw error;
        }
        if (!(await confirm(`Trust ${name}?`, warning, 'Trust and copy'))) {
          return false;
        }
        await copy(true, overwrite);
      }
      return true;
    });
    if (copied) {
      announce(agent, `${name} is now a variable of the notebook.`);
    }
  });
}

/** A request that a busy kernel has queued cannot be taken back, so the wait is here. */
async function kernelIsFree(agent: NotebookAgent, name: string): Promise<boolean> {
  if (!(await isBusy(agent.panel))) {
    return true;
  }
  const text = `The notebook's kernel is busy. ${name} will be copied when it is free.`;
  const message = { level: 'info', text, cancellable: true } as const;
  agent.update({ message });
  const isWanted = () => agent.message === message && !agent.panel.isDisposed;
  while (isWanted() && (await isBusy(agent.panel))) {
    await sleep(RETRY_MS);
  }
  return isWanted();
}

export function applyFile(agent: NotebookAgent, session: LiveSession, path: string) {
  return agent.attempt(`Applying ${path}`, async () => {
    const write = (overwrite: boolean) => session.request('apply', { path, overwrite });
    if (await replacing(`a file named ${PathExt.basename(path)}`, write)) {
      announce(agent, `${PathExt.basename(path)} is now in your project.`);
    }
  });
}

export function downloadFile(agent: NotebookAgent, session: LiveSession, path: string): void {
  const link = document.createElement('a');
  link.href = agent.server.fileUrl(session.id, path);
  link.download = PathExt.basename(path);
  link.click();
}

export function previewFile(agent: NotebookAgent, session: LiveSession, path: string, lab: Lab) {
  return agent.attempt(null, () => preview(agent, session, path, lab));
}

/** The agent's version of a file. Where it has none of its own, that is the project's. */
export function openFile(agent: NotebookAgent, session: LiveSession, path: string, lab: Lab) {
  return agent.attempt(null, async () => {
    try {
      await preview(agent, session, path, lab);
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) {
        throw error;
      }
      await lab.commands.execute('docmanager:open', {
        path: PathExt.join(PathExt.dirname(agent.path), path),
      });
    }
  });
}

async function preview(agent: NotebookAgent, session: LiveSession, path: string, lab: Lab) {
  const part = await session.request('read-file', { path, limit: previewLimit(path) });
  const { button } = await showDialog({
    title: path.replace(/^\//, ''),
    body: (
      <LabContext.Provider value={lab}>
        <FilePreview session={session} path={path} part={part} />
      </LabContext.Provider>
    ),
    buttons: [Dialog.cancelButton({ label: 'Close' }), Dialog.okButton({ label: 'Download' })],
    defaultButton: 0,
  });
  if (button.accept) {
    downloadFile(agent, session, path);
  }
}

export function showVariable(session: LiveSession, name: string, lab: Lab) {
  const body = (
    <LabContext.Provider value={lab}>
      <div className="ak-preview">
        <Value session={session} name={name} />
      </div>
    </LabContext.Provider>
  );
  return showDialog({ title: name, body, buttons: [Dialog.cancelButton({ label: 'Close' })] });
}

/** `path` starts at the project's top. */
export function removeUpload(agent: NotebookAgent, session: LiveSession, path: string) {
  return agent.attempt(null, async () => {
    await session.reject([path]);
    announce(agent, `Removed ${PathExt.basename(path)}. Undo takes that back.`);
  });
}

export function uploadFiles(agent: NotebookAgent, session: LiveSession, files: File[]) {
  return agent.attempt('Uploading', async () => {
    files.forEach(file => checkSize([file]));
    const present = (await session.request('contents', {})).files;
    for (const file of files) {
      const clash = `The workspace already has ${file.name}.`;
      if (
        !Object.hasOwn(present, file.name) ||
        (await confirm(`Replace ${file.name}?`, clash, 'Replace'))
      ) {
        await session.request('upload', { path: file.name, data: await base64(file) });
      }
    }
  });
}

function announce(agent: NotebookAgent, text: string): void {
  agent.update({ message: { level: 'info', text } });
}
