import type { NotebookPanel } from '@jupyterlab/notebook';
import { Throttler } from '@lumino/polling';

const PROMPT_CELL = /^\s*%%agent(?!\S)(?!.*--exec)/;

/** Have `%%agent` cells read as prose, where an apostrophe would else start a Python string. */
export function markPrompts(panel: NotebookPanel): void {
  const marker = new Throttler(
    () => {
      for (const cell of panel.content.widgets) {
        cell.toggleClass('ak-promptCell', PROMPT_CELL.test(cell.model.sharedModel.getSource()));
      }
    },
    { limit: 200, edge: 'trailing' },
  );
  const mark = () => void marker.invoke().catch(() => undefined); // It rejects once disposed.
  panel.content.modelContentChanged.connect(mark);
  panel.disposed.connect(() => marker.dispose());
  void panel.context.ready.then(mark);
}
