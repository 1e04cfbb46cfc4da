import { PromiseDelegate } from '@lumino/coreutils';

import { hasCode, UNREACHABLE } from '../host/errors';
import { base64, checkSize } from '../host/files';
import type { LiveSession } from '../host/session';
import type { Overview, Turn } from '../protocol';
import type { NotebookAgent } from './agent';
import { BLANK, Draft, joined, promptOf } from './draft';
import { attach, sleep, Unread } from './kernel';

const RETRY_MS = 500;

/** Prompts between the send button and their turn. One that comes to nothing is given back. */
export class Outbox {
  /** A prompt that has been sent, until its turn starts. */
  pending: string | null = null;
  /** Why that prompt waits, while the notebook's settings are not known. */
  held: (Unread & { choose(made: 'send' | 'cancel'): void }) | null = null;
  /** Those that wait for the running turn to end. */
  queue: Draft[] = [];
  /** Whether the running turn was started here, so that no cell or terminal shows it. */
  ownsTurn = false;

  /** The turn that the running one takes the place of. */
  replacing: number | undefined;

  private isSending = false;
  private followed: number | undefined;
  /** What the turn `followed` was steered with, each with the steers that it had heard by then. */
  private steers: { text: string; after: number }[] = [];

  constructor(private readonly agent: NotebookAgent) {}

  /** What the running turn has taken, but not yet sent to the model. */
  get unheard(): string[] {
    const running = this.agent.session?.running;
    return running ? this.steers.filter(e => e.after >= heard(running)).map(e => e.text) : [];
  }

  /** Send the draft. A running turn gets it at once, unless it is to be `queued`. */
  async send(queued = false): Promise<void> {
    const { draft, session } = this.agent;
    if (!draft.text.trim()) {
      return;
    }
    this.agent.write(BLANK);
    const isPlain = !draft.files.length && draft.insteadOf === undefined && !draft.explores;
    if (session?.running && isPlain && !queued) {
      await this.steer(session, session.running, draft);
    } else {
      this.enqueue(draft);
    }
  }

  enqueue(draft: Draft): void {
    this.queue = [...this.queue, draft];
    this.agent.endWanted.emit();
    this.agent.update();
  }

  /** Put these back in the prompt's box. */
  takeBack(drafts: Draft[]): void {
    this.queue = this.queue.filter(each => !drafts.includes(each));
    this.agent.write(joined([...drafts, this.agent.draft]));
  }

  /** Nothing that was meant for one session goes to another. */
  leave(): void {
    this.held?.choose('cancel');
    this.takeBack(this.queue);
    this.pending = null;
  }

  /** Call it after every change. */
  advance(): void {
    const { session } = this.agent;
    this.pending = session?.running || session?.isExploring ? null : this.pending;
    if (session?.running?.number !== this.followed) {
      const ended = session?.turns.find(turn => turn.number === this.followed);
      [this.followed, this.steers] = [session?.running?.number, []];
      // What was queued counted on that turn's result.
      if (ended && ended.status !== 'ok') {
        this.takeBack(this.queue);
      }
    }
    if (this.queue.length && !this.isSending && !this.agent.isBusy) {
      void this.start(this.queue.shift()!);
    }
  }

  private async steer(session: LiveSession, turn: Turn, draft: Draft): Promise<void> {
    const steer = { text: promptOf(draft), after: heard(turn) + this.unheard.length };
    this.steers.push(steer);
    this.agent.endWanted.emit();
    await session.request('steer', { text: steer.text }).catch((error: unknown) => {
      this.steers = this.steers.filter(each => each !== steer);
      if (hasCode(error, UNREACHABLE)) {
        this.takeBack([draft]);
      } else {
        this.enqueue(draft); // The model has just finished, or it is too long for a steer.
      }
    });
  }

  private async start(draft: Draft): Promise<void> {
    this.isSending = true;
    this.pending = promptOf(draft);
    await this.agent.attempt(null, async () => {
      try {
        if (!(await this.run(draft))) {
          this.takeBack([draft, ...this.queue]);
        }
      } catch (error) {
        // A turn that has started outlives the connection, and is shown again when that is back.
        if (!hasCode(error, UNREACHABLE) || this.pending) {
          this.takeBack([draft, ...this.queue]);
          throw error;
        }
      } finally {
        [this.pending, this.isSending] = [null, false];
      }
    });
  }

  private async run(draft: Draft): Promise<boolean> {
    checkSize(draft.files);
    const attachments = await Promise.all(
      draft.files.map(async file => ({ name: file.name, data: await base64(file) })),
    );
    const session = this.agent.session ?? (await this.agent.open('default'));
    const overview = await this.withSettings(session);
    if (!overview?.has_model) {
      this.agent.update({ choosesModel: !!overview });
      return false;
    }
    this.agent.update({ choosesModel: false });
    if (draft.explores) {
      if (!(await explore(session, draft))) {
        this.takeBack(this.queue);
      }
      return true;
    }
    [this.ownsTurn, this.replacing] = [true, draft.insteadOf];
    try {
      const run = { prompt: promptOf(draft), attachments, instead_of: draft.insteadOf };
      // A turn that was stopped while it waited has no number, and leaves no trace.
      return (await session.request('run', { ...run, approves: true })).number > 0;
    } finally {
      [this.ownsTurn, this.replacing] = [false, undefined];
    }
  }

  /** A prompt never runs under looser settings than the notebook's unasked. Null cancels it. */
  private async withSettings(session: LiveSession): Promise<Overview | null> {
    const choice = new PromiseDelegate<'send' | 'cancel'>();
    try {
      while (this.agent.session === session && !this.agent.panel.isDisposed) {
        const attaching = attach(this.agent.panel, this.agent.server, session.info);
        const unread = await Promise.race([choice.promise, attaching]);
        if (unread === 'cancel') {
          break;
        }
        const overview = await session.survey();
        if (!unread || unread === 'send' || (unread.isBusy && overview.has_kernel_settings)) {
          return overview;
        }
        this.held = { ...unread, choose: made => choice.resolve(made) };
        this.agent.update();
        await Promise.race([choice.promise, sleep(RETRY_MS)]);
      }
      return null;
    } finally {
      this.held = null;
      this.agent.update();
    }
  }
}

/** Whether any approach came to its end. */
async function explore(session: LiveSession, draft: Draft): Promise<boolean> {
  if (draft.files.length || draft.cells.length || draft.insteadOf !== undefined) {
    throw new Error('Approaches are text alone. Send the files or cells in a prompt first.');
  }
  const approaches = await session.request('read-approaches', { text: draft.text });
  const found = await session.request('explore', { approaches, approves: true, replace: true });
  return found.approaches.some(each => each.status === 'ok');
}

function heard(turn: Turn): number {
  return turn.parts.filter(part => part.type === 'prose' && part.kind === 'user').length;
}
