import type { Cell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Debouncer } from '@lumino/polling';
import React from 'react';

import type { LiveSession } from '../host/session';
import type { CellChange } from '../protocol';
import { Proposal } from '../views/proposal';
import { Insets } from './insets';

const SETTLE_MS = 200;
const byPanel = new WeakMap<NotebookPanel, Proposals>();

/** Call it whenever a session of this notebook changes. */
export function followProposals(panel: NotebookPanel, session: LiveSession): void {
  if (!byPanel.has(panel)) {
    byPanel.set(panel, new Proposals(panel));
  }
  byPanel.get(panel)!.follow(session);
}

/** The edits that wait for review, each shown in the cell that it is for. */
class Proposals {
  /** With the revision that each was last seen at. */
  private readonly sessions = new Map<LiveSession, number>();
  private readonly belowInput = new Insets('below-input');
  private readonly atEnd = new Insets('end');
  private readonly drawing = new Debouncer(() => this.draw(), SETTLE_MS);
  private isShowing = false;

  constructor(private readonly panel: NotebookPanel) {
    panel.content.modelContentChanged.connect(() => this.drawSoon());
    panel.disposed.connect(() => this.drawing.dispose());
  }

  follow(session: LiveSession): void {
    if (this.sessions.get(session) !== session.revision) {
      this.sessions.set(session, session.revision);
      this.drawSoon();
    }
  }

  private drawSoon(): void {
    if (this.isShowing || this.proposing().length) {
      this.drawing.invoke().catch(console.warn);
    }
  }

  /** The sidebar and a cell may each follow the same session. */
  private proposing(): LiveSession[] {
    [...this.sessions.keys()].forEach(each => each.isDisposed && this.sessions.delete(each));
    const all = [...this.sessions.keys()].filter(each => each.position?.has_proposals);
    return [...new Map(all.map(each => [each.id, each])).values()];
  }

  private async draw(): Promise<void> {
    const found: [LiveSession, CellChange[]][] = [];
    for (const session of this.proposing()) {
      found.push([session, await session.request('review-cells', {})]);
    }
    const [present, added] = [0, 1].map(() => new Map<Cell, React.ReactElement>());
    const cells = this.panel.content.widgets;
    for (const [session, all] of found) {
      for (const change of all.filter(({ index }) => index !== null)) {
        const isNew = change.kind === 'added';
        const cell = cells.at(Math.max(change.index! - Number(isNew), 0));
        const views = isNew ? added : present;
        const props = { panel: this.panel, session, change, all };
        if (cell) {
          const view = <Proposal key={`${session.id} ${change.cell_id}`} {...props} />;
          views.set(
            cell,
            <>
              {views.get(cell)}
              {view}
            </>,
          );
        }
      }
    }
    this.belowInput.show(present);
    this.atEnd.show(added);
    this.isShowing = present.size + added.size > 0;
  }
}
