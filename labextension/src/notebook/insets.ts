import type { Cell } from '@jupyterlab/cells';
import type { PanelLayout } from '@lumino/widgets';
import type React from 'react';

import { ContentWidget } from '../content-widget';

type Place = 'below-input' | 'end';

/** One kind of view within a notebook's cells. It is never saved with them. */
export class Insets {
  private shown = new Map<Cell, ContentWidget>();

  constructor(private readonly place: Place) {}

  /** Show these, and take away all others. */
  show(wanted: Map<Cell, React.ReactElement>): void {
    for (const [cell, inset] of this.shown) {
      if (!wanted.has(cell)) {
        inset.dispose();
        this.shown.delete(cell);
      }
    }
    for (const [cell, content] of wanted) {
      const inset = this.shown.get(cell) ?? this.attach(cell);
      inset.content = content;
      inset.update();
    }
  }

  private attach(cell: Cell): ContentWidget {
    const inset = new ContentWidget();
    inset.addClass('ak-inset');
    // Else the notebook would take a click or a key on a button for itself.
    inset.node.dataset.lmSuppressShortcuts = 'true';
    this.shown.set(cell, inset);
    // A cell that has never been scrolled to is only a placeholder.
    void cell.ready.then(() => {
      const layout = cell.layout as PanelLayout | null;
      if (layout && !inset.isDisposed) {
        const input = layout.widgets.findIndex(each => each === cell.inputArea?.parent);
        layout.insertWidget(this.place === 'end' ? layout.widgets.length : input + 1, inset);
      }
    });
    return inset;
  }
}
