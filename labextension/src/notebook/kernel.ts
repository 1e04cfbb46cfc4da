/** What the sidebar runs in the notebook's own kernel. None of it shows in the notebook. */

import type { NotebookPanel } from '@jupyterlab/notebook';
import type { Kernel } from '@jupyterlab/services';

import { AgentError, hasCode, messageOf } from '../host/errors';
import type { Server } from '../host/server';
import type { SessionInfo } from '../protocol';
import { insertCells } from './cells';

const ATTACH_MS = 15000;
// A kernel is busy for a moment whenever it completes a name or a page connects to it.
const SETTLE_MS = 500;
const NOT_PYTHON = 'NOT_PYTHON';
const CODES: Record<string, string> = {
  AlreadyExistsError: 'ALREADY_EXISTS',
  TrustRequiredError: 'TRUST_REQUIRED',
};

const QUIETLY = { silent: true, store_history: false, allow_stdin: false, stop_on_error: false };

type Evaluated = { data?: { 'application/json'?: string[]; 'text/plain'?: string } };

/** Why a kernel's settings could not be read. */
export interface Unread {
  reason: string;
  isBusy: boolean;
}

const BUSY: Unread = {
  reason: "The notebook's kernel is busy, so its agent settings cannot be read yet.",
  isBusy: true,
};

/**
 * Offer the kernel's variables, interpreter, settings and credentials, if it is free to.
 * Null means that it did, or that it can have no settings.
 */
export async function attach(
  panel: NotebookPanel,
  server: Server,
  session: SessionInfo,
): Promise<Unread | null> {
  const { sessionContext } = panel;
  if (sessionContext.kernelDisplayStatus !== 'idle') {
    await sleep(SETTLE_MS);
  }
  const kernel = sessionContext.session?.kernel;
  if (!kernel || kernel.status === 'dead') {
    return null;
  }
  if (kernel.status !== 'idle') {
    return BUSY;
  }
  const attached = call(kernel, `attach(${JSON.stringify(session.name)})`, () =>
    server.attachKernel(session.id),
  ).then(() => null, whyUnread);
  return Promise.race([attached, sleep(ATTACH_MS).then(() => BUSY)]);
}

export async function isBusy({ sessionContext }: NotebookPanel): Promise<boolean> {
  const isNow = () => sessionContext.session?.kernel?.status === 'busy';
  return isNow() && sleep(SETTLE_MS).then(isNow);
}

function whyUnread(error: unknown): Unread | null {
  // A gateway's kernel is not found, since the server cannot reach into it.
  if (hasCode(error, NOT_PYTHON) || hasCode(error, 'NOT_FOUND')) {
    return null;
  }
  const reason = `The notebook's settings cannot be read. ${messageOf(error)}`;
  return hasCode(error, 'SESSION_BUSY') ? BUSY : { reason, isBusy: false };
}

export interface PullOptions {
  trust: boolean;
  overwrite: boolean;
}

export async function pull(
  panel: NotebookPanel,
  server: Server,
  session: SessionInfo,
  variable: string,
  { trust, overwrite }: PullOptions,
): Promise<void> {
  const kernel = panel.sessionContext.session?.kernel;
  if (!kernel) {
    throw new Error('The notebook has no kernel to copy the variable into. Start one first.');
  }
  const names = `${JSON.stringify(session.name)}, ${JSON.stringify(variable)}`;
  const flag = (value: boolean) => (value ? 'True' : 'False');
  await call(kernel, `pull(${names}, trust=${flag(trust)}, overwrite=${flag(overwrite)})`, () =>
    server.pull(session.id, { name: variable, trust, overwrite }),
  );
}

/** A kernel with an older agentkernel draws its own "insert as a cell" button, which calls this. */
export function acceptInserts(panel: NotebookPanel): void {
  const register = () =>
    panel.sessionContext.session?.kernel?.registerCommTarget('agentkernel.insert', (_, opening) => {
      const { cells, after } = opening.content.data;
      if (Array.isArray(cells) && cells.every(code => typeof code === 'string')) {
        insertCells(panel, cells, typeof after === 'string' ? after : undefined);
      }
    });
  register();
  panel.sessionContext.kernelChanged.connect(register);
}

/** Have the notebook's variables follow an undo or a redo. Returns what became of them. */
export async function followUndo(
  panel: NotebookPanel,
  session: string,
  turn: number,
  names: string[],
): Promise<string[]> {
  const kernel = panel.sessionContext.session?.kernel;
  if (!kernel) {
    return [];
  }
  const code = `__import__("agentkernel.magics").magics.follow(*${JSON.stringify([session, turn, names])})`;
  const { content } = await kernel.requestExecute({
    code: '',
    user_expressions: { code },
    ...QUIETLY,
  }).done;
  const value = content.status === 'ok' ? (content.user_expressions.code as Evaluated) : {};
  return value.data?.['application/json'] ?? [];
}

/** The names of the notebook's variables but modules, if its kernel is IPython's and is free to say. */
export async function variableNames(panel: NotebookPanel): Promise<string[]> {
  const kernel = panel.sessionContext.session?.kernel;
  const isUp = kernel?.status === 'idle' || kernel?.status === 'busy';
  if (!isUp || (await isBusy(panel)) || (await kernel.info).language_info.name !== 'python') {
    return [];
  }
  const ofType = (type: string) => `{*get_ipython().run_line_magic("who_ls", "${type}")}`;
  const names = `" ".join(${ofType('')} - ${ofType('module')})`;
  const asked = kernel.requestExecute({ code: '', user_expressions: { names }, ...QUIETLY });
  const { content } = await asked.done;
  const value = content.status === 'ok' ? (content.user_expressions.names as Evaluated) : {};
  return value.data?.['text/plain']?.match(/[^' ]+/g)?.sort() ?? [];
}

/** Where the kernel lacks the package, the server does the same `fromOutside`. */
async function call(
  kernel: Kernel.IKernelConnection,
  expression: string,
  fromOutside: () => Promise<unknown>,
): Promise<void> {
  if ((await kernel.info).language_info.name !== 'python') {
    throw new AgentError(NOT_PYTHON, "The notebook's kernel does not run Python.");
  }
  const code = `__import__("agentkernel.magics").magics.${expression}`;
  const { content } = await kernel.requestExecute({ code, ...QUIETLY }).done;
  if (content.status === 'error' && content.ename === 'ModuleNotFoundError') {
    await fromOutside();
  } else if (content.status === 'error') {
    throw new AgentError(CODES[content.ename] ?? 'KERNEL_ERROR', content.evalue);
  } else if (content.status !== 'ok') {
    throw new Error("The notebook's kernel was interrupted. Try again.");
  }
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise(resolve => window.setTimeout(resolve, milliseconds));
}
