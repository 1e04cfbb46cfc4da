import type {
  Approach,
  ApproachUpdate,
  ApprovalRequest,
  Ask,
  Broadcast,
  Changed,
  Exploration,
  Overview,
  Position,
  SessionInfo,
  Turn,
} from '../protocol';
import { Channel, Method, Params, Result } from './channel';
import { hasCode, messageOf, UNREACHABLE } from './errors';
import { advance } from './progress';
import type { Server } from './server';

const PAGE = 10;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;

export function isUnderWay({ status }: Approach): boolean {
  return status === 'queued' || status === 'running';
}

export interface Owner {
  /** Whether a step may wait for this client's approval, with nobody else to ask. */
  approves: boolean;
  /** Something that is shown has changed. */
  changed(): void;
  /** The session no longer exists. */
  gone(): void;
  /** What the host asks of the notebook as it is on the screen. */
  answer(question: Ask['question']): unknown;
}

/** A session as it is right now. It follows the host, and catches up after a lost connection. */
export class LiveSession {
  /** The finished turns that are loaded, oldest first. */
  turns: Turn[] = [];
  hasEarlier = false;
  running: Turn | null = null;
  /** Those of the current branch, oldest first. */
  explorations: Exploration[] = [];
  /** Null until the first turns have arrived. */
  position: Position | null = null;
  overview: Overview | null = null;
  /** Why the host cannot be heard, while that lasts. */
  outage: string | null = null;
  /** Goes up whenever variables, files, state or history may have changed. */
  revision = 0;
  isDisposed = false;

  private channel!: Channel;
  private retryMs = FIRST_RETRY_MS;
  private retry = 0;

  constructor(
    private readonly server: Server,
    private readonly listed: SessionInfo,
    private readonly owner: Owner,
  ) {
    this.connect();
  }

  /** The id by which the routes know the session. */
  get id(): string {
    return this.listed.id;
  }

  get info(): SessionInfo {
    return { ...(this.position?.session ?? this.listed), id: this.id };
  }

  get isExploring(): boolean {
    return !!this.explorations.at(-1)?.approaches.some(isUnderWay);
  }

  /** What an approach waits to be allowed. */
  get asking(): ApprovalRequest | null {
    const pending = this.overview?.pending as ApprovalRequest | null | undefined;
    return pending?.approach && this.isExploring ? pending : null;
  }

  get awaitsApproval(): boolean {
    const parts = this.running?.parts ?? [];
    return !!this.asking || parts.some(part => part.type === 'step' && part.status === 'waiting');
  }

  request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.channel.request(method, params);
  }

  /** A reject is a turn, so its failure comes as that turn's error. */
  async reject(paths: string[]): Promise<void> {
    const { error } = await this.request('reject', { paths });
    if (error) {
      throw new Error(error);
    }
  }

  async survey(): Promise<Overview> {
    this.overview = await this.request('survey', {});
    this.owner.changed();
    return this.overview;
  }

  async loadEarlier(): Promise<void> {
    const before = this.turns[0].number;
    const earlier = await this.request('turns', { before, limit: PAGE + 1 });
    if (this.turns[0]?.number === before) {
      this.hasEarlier = earlier.length > PAGE;
      this.turns = [...earlier.slice(-PAGE), ...this.turns];
      this.owner.changed();
    }
  }

  async loadExplorations(): Promise<void> {
    this.explorations = this.position?.explorations ? await this.request('explorations', {}) : [];
    this.owner.changed();
  }

  /** Have views read again what the host does not announce, such as memory. */
  touch(): void {
    this.revision++;
    this.owner.changed();
  }

  dispose(): void {
    this.isDisposed = true;
    window.clearTimeout(this.retry);
    this.channel.close();
  }

  private connect(): void {
    this.channel = new Channel(this.server.socket(this.id), {
      heard: message => this.hear(message),
      asked: question => this.owner.answer(question),
      closed: () => void this.reconnect(),
    });
    this.background(this.request('offer', { approves: this.owner.approves, cells: true }));
    this.background(this.watch().then(() => this.survey()));
  }

  private async reconnect(): Promise<void> {
    // A websocket does not say why it was refused, but the same session's route does.
    const refusal: unknown = await this.server.describe(this.id).then(
      () => null,
      (error: unknown) => error,
    );
    if (this.isDisposed) {
      return;
    }
    if (hasCode(refusal, 'SESSION_NOT_FOUND')) {
      return this.owner.gone();
    }
    const explained = refusal !== null && !hasCode(refusal, UNREACHABLE);
    this.outage = explained ? messageOf(refusal) : 'The connection was lost. Reconnecting…';
    this.owner.changed();
    this.retry = window.setTimeout(() => this.connect(), this.retryMs);
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
  }

  /** The answer replaces all that events have built, and every later event follows it. */
  private async watch(): Promise<void> {
    const watched = await this.request('watch', { limit: Math.max(PAGE, this.turns.length) });
    const known = new Map(this.turns.map(turn => [turn.started, turn]));
    this.turns = watched.turns.map(turn => known.get(turn.started) ?? turn);
    this.hasEarlier = watched.more;
    this.running = watched.running;
    this.position = watched.position;
    this.outage = null;
    this.retryMs = FIRST_RETRY_MS;
    this.touch();
    await this.loadExplorations();
  }

  private hear(message: Broadcast | Changed): void {
    if (message.kind === 'changed') {
      return message.position ? this.move(message.position) : this.owner.gone();
    }
    const { event } = message;
    if (event.type === 'start') {
      this.running = event.turn;
    } else if (event.type === 'finish') {
      this.running = null;
      // A turn that was stopped while it waited has no number, and no place in the history.
      this.background(event.turn.number ? this.append(event.turn) : this.watch());
    } else if (event.type === 'approach-update') {
      this.updateApproach(event);
    } else if (event.type === 'approval-request' && event.approach) {
      this.background(this.survey());
    } else if (event.type === 'checkpoint' || event.type === 'resource-update') {
      this.revision++;
    } else if (this.running) {
      this.running = advance(this.running, event);
    }
    this.owner.changed();
  }

  private updateApproach({ exploration, approach }: ApproachUpdate): void {
    this.explorations = this.explorations.map(each =>
      each.number === exploration
        ? {
            ...each,
            approaches: each.approaches.map(a => (a.name === approach.name ? approach : a)),
          }
        : each,
    );
  }

  private move(position: Position): void {
    if (!this.position) {
      return;
    }
    const before = this.position;
    this.position = position;
    const wasExploring = this.isExploring || before.busy_with === 'an exploration';
    if (wasExploring || before.explorations !== position.explorations) {
      this.background(this.loadExplorations());
    }
    if (wasExploring || before.mcp_revision !== position.mcp_revision) {
      this.background(this.survey());
    }
    if (!position.session.busy && position.turn !== this.lastNumber) {
      this.background(this.watch());
    }
    this.touch();
  }

  private async append(turn: Turn): Promise<void> {
    const previous = this.lastNumber;
    this.turns = [...this.turns, turn];
    // A cell's --retry goes back first, so its turn may not follow the last one shown.
    const [node] = await this.request('timeline', { limit: 1 });
    if (node?.parent !== previous) {
      await this.watch();
    }
    await this.survey();
  }

  private get lastNumber(): number {
    return this.turns.at(-1)?.number ?? 0;
  }

  private background(work: Promise<unknown>): void {
    work.catch((error: unknown) => {
      // A lost connection is reported, and made good, by `reconnect`.
      if (!hasCode(error, UNREACHABLE)) {
        this.outage = messageOf(error);
        this.owner.changed();
      }
    });
  }
}
