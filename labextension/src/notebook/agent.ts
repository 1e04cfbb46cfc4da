import type { NotebookPanel } from '@jupyterlab/notebook';
import type { IStateDB } from '@jupyterlab/statedb';
import { Debouncer, Poll } from '@lumino/polling';
import { Signal } from '@lumino/signaling';

import { Channel, Method, Params, Result } from '../host/channel';
import { hasCode, messageOf, UNREACHABLE } from '../host/errors';
import type { Server } from '../host/server';
import { LiveSession } from '../host/session';
import type { SessionInfo } from '../protocol';
import { BLANK, Draft, keepText, keptText } from './draft';
import { answer } from './edits';
import { failure, Message } from './message';
import { Outbox } from './outbox';
import { followProposals } from './proposals';

// A listing walks each session's folder for its size, so only an empty one is cheap.
const EMPTY_POLL_MS = 2000;
const POLL_MS = 8000;

/** One notebook's side of the sidebar: its sessions, the chosen one, and the prompt being typed. */
export class NotebookAgent {
  readonly changed = new Signal<this, void>(this);
  /** Asks the chat to show its end. */
  readonly endWanted = new Signal<this, void>(this);
  /** Null until the first listing. */
  sessions: SessionInfo[] | null = null;
  session: LiveSession | null = null;
  /** Why the sessions cannot be listed, while that lasts. */
  outage: string | null = null;
  message: Message | null = null;
  /** What the user is waiting for, outside a turn. */
  working: string | null = null;
  draft: Draft;
  readonly outbox = new Outbox(this);
  /** Whether the form for the provider, the model and the key is open. */
  choosesModel = false;

  private isShown = false;
  private readonly poll: Poll;
  private readonly refreshSoon = new Debouncer(() => this.refresh(), 400);

  constructor(
    readonly panel: NotebookPanel,
    readonly server: Server,
    private readonly state: IStateDB,
  ) {
    this.draft = { ...BLANK, text: keptText(panel) };
    this.poll = new Poll({
      auto: false,
      factory: () => this.list(),
      frequency: { interval: EMPTY_POLL_MS, backoff: false },
      name: 'agentkernel:sessions',
    });
    // A cell may have made a session, and a renamed notebook takes its sessions along.
    const suspectChange = () => void (this.isShown && this.refreshSoon.invoke());
    panel.sessionContext.statusChanged.connect(suspectChange, this);
    panel.context.pathChanged.connect(suspectChange, this);
    panel.disposed.connect(() => this.dispose());
  }

  get path(): string {
    return this.panel.context.localPath;
  }

  get isBusy(): boolean {
    return !!(
      this.outbox.pending ??
      this.working ??
      this.session?.running ??
      this.session?.isExploring
    );
  }

  /** Sessions are only looked for while the sidebar shows this notebook. */
  setShown(shown: boolean): void {
    if (shown !== this.isShown) {
      this.isShown = shown;
      void (shown ? this.poll.start() : this.poll.stop());
    }
  }

  update(changes: Partial<Pick<this, 'choosesModel' | 'message' | 'working'>> = {}): void {
    Object.assign(this, changes);
    this.outbox.advance();
    this.changed.emit();
  }

  write(draft: Draft): void {
    this.draft = draft;
    keepText(this.panel, draft.text);
    this.changed.emit();
  }

  async refresh(): Promise<void> {
    await this.list();
  }

  select(info: SessionInfo): LiveSession {
    if (this.session?.id === info.id) {
      return this.session;
    }
    if (this.session) {
      this.outbox.leave();
      this.write({ ...this.draft, insteadOf: undefined });
    }
    this.session?.dispose();
    const session = new LiveSession(this.server, info, {
      approves: true,
      changed: () => {
        this.message = this.message?.isOutdated?.(session) ? null : this.message;
        followProposals(this.panel, session);
        this.update();
      },
      gone: () => this.drop(session),
      answer: question => answer(this.panel, question),
    });
    this.session = session;
    this.update({ message: null });
    void this.state.save(this.stateKey, info.id);
    return session;
  }

  /** Switch to the session of this name, which is created if need be. */
  async open(name: string): Promise<LiveSession> {
    const info = await this.server.open(this.path, name);
    const session = this.select(info);
    void this.refresh();
    return session;
  }

  /** Send one command to any of the notebook's sessions. */
  async command<M extends Method>(id: string, method: M, params: Params<M>): Promise<Result<M>> {
    const channel = new Channel(this.server.socket(id));
    try {
      return await channel.request(method, params);
    } catch (error) {
      if (hasCode(error, UNREACHABLE)) {
        await this.server.describe(id); // Throws the reason, if there is one.
      }
      throw error;
    } finally {
      channel.close();
      await this.refresh();
    }
  }

  /** Do what the user asked for, showing `label` meanwhile and the reason if it fails. */
  async attempt(label: string | null, work: () => Promise<unknown>): Promise<void> {
    this.update({ working: label ?? this.working, message: null });
    try {
      await work();
    } catch (error) {
      this.update({ message: failure(error, this.session) });
    } finally {
      this.update({ working: label ? null : this.working });
    }
  }

  private async list(): Promise<void> {
    try {
      const remembered = await this.state.fetch(this.stateKey);
      const sessions = await this.server.list(this.path);
      if (this.panel.isDisposed) {
        return;
      }
      this.sessions = sessions.sort((a, b) => a.created - b.created);
      this.outage = null;
      this.poll.frequency = {
        interval: sessions.length ? POLL_MS : EMPTY_POLL_MS,
        backoff: false,
        max: POLL_MS,
      };
      if (!this.session && sessions.length) {
        const latest = sessions.reduce((a, b) => (b.updated > a.updated ? b : a));
        this.select(sessions.find(each => each.id === remembered) ?? latest);
      }
    } catch (error) {
      this.outage = messageOf(error);
    }
    this.update();
  }

  private drop(session: LiveSession): void {
    session.dispose();
    this.session = null;
    this.sessions = this.sessions?.filter(each => each.id !== session.id) ?? null;
    this.update();
    void this.refreshSoon.invoke();
  }

  private get stateKey(): string {
    return `agentkernel:session:${this.path}`;
  }

  private dispose(): void {
    this.poll.dispose();
    this.refreshSoon.dispose();
    this.session?.dispose();
    Signal.clearData(this);
  }
}
