import type { ICodeCellModel } from '@jupyterlab/cells';
import type { IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Debouncer } from '@lumino/polling';

import type { Server } from '../host/server';
import { LiveSession } from '../host/session';
import type { Node, SessionInfo } from '../protocol';
import { answer } from './edits';
import { codeCells, isOf, leadsOf, Place, redraw } from './places';
import { isAgentCell } from './prompts';
import { followProposals } from './proposals';
import { ShownTurn } from './shown-turn';

const SETTLE_MS = 200;

interface Followed {
  session: LiveSession;
  turns: Set<ShownTurn>;
  nodes: Node[];
  revision: number;
}

/** The turns that one notebook's cells show. It keeps them, and what is saved of them, true. */
export class ShownTurns {
  private readonly turns = new Map<string, ShownTurn>();
  private readonly followed = new Map<string, Followed>();
  /** The session that stands for each id in the outputs. */
  private readonly found = new Map<string, Promise<SessionInfo | undefined>>();
  private readonly refreshing = new Debouncer(() => this.refreshOutputs(), SETTLE_MS);

  constructor(
    private readonly panel: NotebookPanel,
    private readonly server: Server,
  ) {
    panel.context.ready.then(() => this.rejoin()).catch(console.warn);
    // A kernel that dies leaves its cell in mid-turn.
    panel.sessionContext.statusChanged.connect(() => this.mendSoon());
    panel.disposed.connect(() => {
      this.refreshing.dispose();
      this.followed.forEach(({ session }) => session.dispose());
    });
  }

  at(place: Place): ShownTurn {
    const key = `${place.session} ${place.turn}`;
    let turn = this.turns.get(key);
    if (!turn) {
      turn = new ShownTurn(this.panel, place);
      this.turns.set(key, turn);
      void this.connect(turn, place);
    }
    this.mendSoon();
    return turn;
  }

  /** Only this notebook's own sessions are drawn from, whatever its file names. */
  private async connect(turn: ShownTurn, place: Place): Promise<void> {
    if (!this.found.has(place.session)) {
      const finding = this.list().then(
        all => all.find(s => isOf(place, s)) ?? all.find(s => s.name === place.name),
      );
      this.found.set(place.session, finding);
    }
    const info = await this.found.get(place.session);
    if (!info || this.panel.isDisposed) {
      this.found.delete(place.session);
      return turn.update({ state: 'absent' });
    }
    const followed = this.follow(info);
    followed.turns.add(turn);
    turn.follow(followed.session);
    turn.stand(followed.nodes.find(node => node.number === place.turn) ?? null);
  }

  private list(): Promise<SessionInfo[]> {
    return this.server.list(this.panel.context.localPath).catch(() => []);
  }

  private follow(info: SessionInfo): Followed {
    const known = this.followed.get(info.id);
    if (known) {
      return known;
    }
    const session = new LiveSession(this.server, info, {
      approves: false,
      changed: () => void this.hear(followed).catch(console.warn),
      gone: () => {
        session.dispose();
        this.followed.delete(info.id);
        followed.turns.forEach(turn => turn.update({ state: 'absent' }));
      },
      answer: question => answer(this.panel, question),
    });
    const followed: Followed = { session, turns: new Set(), nodes: [], revision: 0 };
    this.followed.set(info.id, followed);
    return followed;
  }

  private async hear(followed: Followed): Promise<void> {
    const { session, turns } = followed;
    followProposals(this.panel, session);
    turns.forEach(turn => turn.follow(session));
    if (session.position && followed.revision !== session.revision) {
      const revision = (followed.revision = session.revision);
      const nodes = await session.request('timeline', {});
      if (followed.revision === revision) {
        followed.nodes = nodes;
        turns.forEach(turn => turn.stand(nodes.find(node => node.number === turn.number) ?? null));
        this.mendSoon();
      }
    }
  }

  /** After a reload, a cell whose turn still runs may have been saved before it showed any. */
  private async rejoin(): Promise<void> {
    const cells = codeCells(this.panel).filter(isAgentCell);
    const busy = cells.length ? (await this.list()).filter(info => info.busy) : [];
    for (const { session } of this.panel.isDisposed ? [] : busy.map(info => this.follow(info))) {
      const [node] = await session.request('timeline', { limit: 1 });
      const cell = node?.status === 'running' && cells.find(each => each.id === node.cell);
      if (cell && !leadsOf(cell).some(place => place.turn === node.number)) {
        const remarks = { replayed: false, notes: [], delivers: [] };
        const drawn = await session.request('draw-turn', { number: node.number, remarks });
        cell.outputs.fromJSON(drawn as IOutput[]);
      }
    }
  }

  private mendSoon(): void {
    this.refreshing.invoke().catch(console.warn);
  }

  /** Redraw saved outputs that no kernel will: those of a turn that has since ended or moved. */
  private async refreshOutputs(): Promise<void> {
    const isIdle = (cell: ICodeCellModel) => !cell.isDisposed && cell.executionState !== 'running';
    for (const cell of codeCells(this.panel).filter(isIdle)) {
      for (const place of leadsOf(cell)) {
        const turn = this.turns.get(`${place.session} ${place.turn}`);
        const isStale = place.running || place.lead?.undone !== turn?.isUndone;
        if (isStale && turn?.state === 'live' && turn.layout && turn.node && place.lead) {
          const { replayed, notes, delivers } = place.lead;
          const wanted = { number: place.turn, remarks: { replayed, notes, delivers } };
          const drawn = await turn.session?.request('draw-turn', wanted);
          if (drawn && isIdle(cell)) {
            redraw(cell, place, drawn as IOutput[]);
          }
        }
      }
    }
  }
}
