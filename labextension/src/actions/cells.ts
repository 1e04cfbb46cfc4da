/** Deciding on proposed edits from within the notebook. */

import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';

import type { LiveSession } from '../host/session';
import type { CellChange } from '../protocol';

export async function acceptCells(
  panel: NotebookPanel,
  session: LiveSession,
  changes: CellChange[],
  andRun: boolean,
): Promise<void> {
  const { content: notebook, sessionContext } = panel;
  // An old notebook has no ids for the host to know its cells by.
  const ids = changes.map(({ kind, cell_id, index }) =>
    kind === 'added' ? cell_id : notebook.widgets[index!]?.model.id,
  );
  const paths = changes.map(each => each.cell_id);
  await session.request('accept', { paths }).finally(() => session.touch());
  const cells = notebook.widgets.filter(cell => ids.includes(cell.model.id));
  if (cells.length) {
    notebook.activeCellIndex = notebook.widgets.indexOf(cells[0]);
    notebook.activate();
    if (andRun) {
      NotebookActions.runCells(notebook, cells, sessionContext).catch(console.warn);
    }
  }
}

export function rejectCells(session: LiveSession, changes: CellChange[]): Promise<void> {
  return session.reject(changes.map(each => each.cell_id));
}
