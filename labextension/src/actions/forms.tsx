/** Dialogs that stay while their answer is acted on, and say why if it is refused. */

import { Dialog } from '@jupyterlab/apputils';
import { ReactWidget } from '@jupyterlab/ui-components';
import React, { ReactNode } from 'react';

import { messageOf } from '../host/errors';
import type { Actor } from '../views/context';
import { Activity } from '../views/controls';

interface Form<T> {
  title: string;
  verb: string;
  /** What is shown while the answer is acted on. */
  working: (value: T) => string;
  fields: ReactNode;
  read: (data: FormData) => T;
}

/** `replace` says that the user has agreed to the `WouldReplace` that this answer last met. */
type Act<T> = (value: T, replace: boolean) => Promise<unknown>;

/** A refusal that the user can overrule. JupyterLab shows one dialog at a time, so the form asks. */
export class WouldReplace extends Error {}

export async function submit<T>(actor: Actor, form: Form<T>, act: Act<T>): Promise<void> {
  await new FormDialog(actor, form, act).launch();
}

export function submitName(
  actor: Actor,
  { working, first, ...form }: { title: string; verb: string; working: string; first: string },
  act: (name: string) => Promise<unknown>,
) {
  const fields = <TextField label="Session name" name="name" value={first} />;
  const read = (data: FormData) => (data.get('name') as string).trim();
  return submit(actor, { ...form, working: () => working, fields, read }, act);
}

export function TextField({ label, name, value }: { label: string; name: string; value: string }) {
  return (
    <label>
      {label}
      <input
        className="jp-mod-styled"
        type="text"
        name={name}
        defaultValue={value}
        autoFocus
        onFocus={({ target }) => target.select()}
      />
    </label>
  );
}

const [CANCEL, ACCEPT] = [0, 1];

class FormDialog<T> extends Dialog<void> {
  constructor(
    private readonly actor: Actor,
    private readonly form: Form<T>,
    private readonly act: Act<T>,
    private readonly body = new FormBody(form.fields),
  ) {
    const buttons = [Dialog.cancelButton(), Dialog.okButton({ label: form.verb })];
    super({ title: form.title, body, buttons, focusNodeSelector: 'input' });
    // What was said of one answer does not hold for another.
    body.node.addEventListener('input', () => this.present({}));
  }

  override resolve(index = ACCEPT): void {
    if (index === CANCEL) {
      super.resolve(CANCEL);
    } else if (!this.body.state.working) {
      void this.send();
    }
  }

  /** The second click of a double click would close it, or agree to a question not yet read. */
  protected override _evtClick(event: MouseEvent): void {
    if (event.detail < 2) {
      super._evtClick(event);
    }
  }

  private send(): Promise<void> {
    const value = this.form.read(new FormData(this.body.node.querySelector('form')!));
    const replace = this.body.state.refusal instanceof WouldReplace;
    const working = this.form.working(value);
    this.present({ working });
    return this.actor.attempt(working, async () => {
      try {
        await this.act(value, replace);
        super.resolve(ACCEPT);
      } catch (refusal) {
        if (this.isDisposed) {
          throw refusal; // The user did not wait, so a banner tells them.
        }
        this.present({ refusal });
      }
    });
  }

  private present(state: FormState): void {
    this.body.state = state;
    this.body.update();
    const labels = [
      state.working ? 'Close' : 'Cancel',
      state.refusal instanceof WouldReplace ? 'Replace' : this.form.verb,
    ];
    this.node.querySelectorAll('.jp-Dialog-button').forEach((button, at) => {
      button.ariaLabel = button.querySelector('.jp-Dialog-buttonLabel')!.textContent = labels[at];
    });
  }
}

interface FormState {
  working?: string;
  refusal?: unknown;
}

class FormBody extends ReactWidget {
  state: FormState = {};

  constructor(private readonly fields: ReactNode) {
    super();
  }

  render(): React.ReactElement {
    const { working, refusal } = this.state;
    // The fields lose the keyboard while they are disabled.
    const refocus = (alert: HTMLElement | null) =>
      alert && this.node.querySelector('input')?.focus();
    return (
      <form className="ak-form" onSubmit={event => event.preventDefault()}>
        <fieldset disabled={!!working}>{this.fields}</fieldset>
        {working && <Activity label={working} />}
        {!!refusal && (
          <p role="alert" ref={refocus}>
            {messageOf(refusal)}
          </p>
        )}
      </form>
    );
  }
}
