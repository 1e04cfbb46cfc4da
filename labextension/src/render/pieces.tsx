/** The renderer of a `%%agent` cell's outputs. The first draws the whole turn, and the rest hide. */

import type { NotebookPanel } from '@jupyterlab/notebook';
import { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Panel } from '@lumino/widgets';
import React from 'react';

import { ContentWidget } from '../content-widget';
import type { Server } from '../host/server';
import { Place, placeIn } from '../notebook/places';
import type { ShownTurn } from '../notebook/shown-turn';
import { ShownTurns } from '../notebook/shown-turns';
import { TURN_TYPE } from '../protocol';
import { CellTurn } from '../views/cell';
import { Lab, LabContext } from '../views/context';

// Before that of widgets, which draw the buttons for front ends without this extension.
const RANK = -100;

export function drawTurnsInCells(panel: NotebookPanel, server: Server, lab: () => Lab): void {
  const { rendermime } = panel.content;
  const turns = new ShownTurns(panel, server);
  const createRenderer = () => new Piece(turns, rendermime, lab);
  // It is safe in an untrusted notebook: it takes only numbers and plain text from the file.
  rendermime.addFactory({ safe: true, mimeTypes: [TURN_TYPE], createRenderer }, RANK);
}

class Piece extends Panel implements IRenderMime.IRenderer {
  private model!: IRenderMime.IMimeModel;
  private place: Place | null = null;
  private shown: ShownTurn | null = null;
  private live: ContentWidget | null = null;
  private saved: IRenderMime.IRenderer | null = null;

  constructor(
    private readonly turns: ShownTurns,
    private readonly rendermime: IRenderMimeRegistry,
    private readonly lab: () => Lab,
  ) {
    super();
    this.addClass('ak-piece');
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.model = model;
    this.place = placeIn(model.data);
    this.shown?.changed.disconnect(this.draw, this);
    this.shown = this.place && this.turns.at(this.place);
    this.shown?.changed.connect(this.draw, this);
    this.saved?.dispose();
    this.draw();
    return Promise.resolve();
  }

  private readonly draw = (): void => {
    const { shown } = this;
    const lead = this.place?.lead;
    const showsLive = shown?.state === 'live' && lead;
    const showsSaved = shown?.state === 'absent' || (shown?.state === 'loading' && !!lead);
    this.toggleClass('ak-mod-empty', !showsLive && !showsSaved);
    if (showsLive) {
      if (!this.live) {
        this.addWidget((this.live = new ContentWidget()));
      }
      this.live.content = (
        <LabContext.Provider value={this.lab()}>
          <CellTurn shown={shown} remarks={lead} />
        </LabContext.Provider>
      );
      this.live.update();
    } else {
      this.live?.dispose();
      this.live = null;
    }
    if (!showsSaved) {
      this.saved?.dispose();
    } else if (!this.saved || this.saved.isDisposed) {
      this.drawSaved();
    }
  };

  /** As JupyterLab would without this extension. */
  private drawSaved(): void {
    const { model, rendermime } = this;
    const others = Object.entries(model.data).filter(([type]) => type !== TURN_TYPE);
    const type = rendermime.preferredMimeType(
      Object.fromEntries(others),
      model.trusted ? 'any' : 'ensure',
    );
    if (type) {
      this.addWidget((this.saved = rendermime.createRenderer(type)));
      this.saved.renderModel(model).catch(console.warn);
    }
  }
}
