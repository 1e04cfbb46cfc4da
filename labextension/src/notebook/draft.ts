import type { ICellModel } from '@jupyterlab/cells';
import { PageConfig } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';

import { quoteCell } from './cells';

/** A prompt that has not become a turn yet. */
export interface Draft {
  text: string;
  /** The cells that go along, as they are when it is sent. */
  cells: ICellModel[];
  files: File[];
  /** The turn that it takes the place of, on a new branch. */
  insteadOf?: number;
  /** Whether each line is an approach, to be run in a fork. */
  explores?: boolean;
}

export const BLANK: Draft = { text: '', cells: [], files: [] };

export function promptOf({ text, cells }: Draft): string {
  const quotes = cells.filter(cell => !cell.isDisposed).map(cell => quoteCell(cell).text);
  return [text, ...quotes].join('\n\n');
}

export function joined(drafts: Draft[]): Draft {
  return {
    text: drafts.flatMap(draft => draft.text || []).join('\n\n'),
    cells: [...new Set(drafts.flatMap(draft => draft.cells))],
    files: drafts.flatMap(draft => draft.files),
    insteadOf: drafts[0].insteadOf,
    explores: drafts[0].explores,
  };
}

// JupyterLab's own state is saved after a delay, and would miss the last words before a reload.
export function keepText(panel: NotebookPanel, text: string): void {
  try {
    if (text) {
      localStorage.setItem(keyOf(panel), text);
    } else {
      localStorage.removeItem(keyOf(panel));
    }
  } catch (error) {
    console.warn('The draft will not survive a reload.', error);
  }
}

export function keptText(panel: NotebookPanel): string {
  try {
    return localStorage.getItem(keyOf(panel)) ?? '';
  } catch {
    return ''; // The browser allows no storage.
  }
}

function keyOf(panel: NotebookPanel): string {
  const root = PageConfig.getOption('serverRoot');
  return `agentkernel:draft:${PageConfig.getBaseUrl()}:${root}:${panel.context.path}`;
}
