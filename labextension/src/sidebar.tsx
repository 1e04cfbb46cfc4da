import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { DockPanel } from '@lumino/widgets';
import React from 'react';

import { agentIcon } from './icons';
import { MovableWidget } from './movable-widget';
import type { NotebookAgent } from './notebook/agent';
import { CommandId, Lab, LabContext, Preferences } from './views/context';
import { Empty } from './views/controls';
import { Panel, Tab } from './views/panel';

/** The panel, at the side or in the main area. It shows the agent of whichever notebook is active. */
export class Sidebar extends MovableWidget {
  agent: NotebookAgent | null = null;
  /** Its tab in the main area was closed. It lives on, to go back to the side. */
  readonly closed = new Signal<this, void>(this);

  private tab: Tab = 'Chat';
  private wantsFocus = false;
  private readonly agents = new WeakMap<NotebookPanel, NotebookAgent>();
  private readonly reminders = new WeakMap<NotebookAgent, string>();

  constructor(
    public lab: Lab,
    private readonly createAgent: (panel: NotebookPanel) => NotebookAgent,
  ) {
    super();
    this.id = 'agentkernel-sidebar';
    this.title.icon = agentIcon;
    this.title.caption = 'Agent';
    this.addClass('jp-SidePanel');
    this.addClass('ak-sidebar');
  }

  get isInMainArea(): boolean {
    return this.parent instanceof DockPanel;
  }

  follow(panel: NotebookPanel | null): void {
    const former = this.agent;
    former?.setShown(false);
    this.agent = panel && this.agentOf(panel);
    this.refresh();
    former?.update();
  }

  setPreferences(preferences: Preferences): void {
    this.lab = { ...this.lab, preferences };
    this.update();
  }

  /** Go to a tab. The chat gets the keyboard in its prompt. */
  showTab(tab: Tab): void {
    this.tab = tab;
    this.wantsFocus = tab === 'Chat';
    this.update();
  }

  render(): React.ReactElement {
    const setTab = (tab: Tab) => {
      this.tab = tab;
      this.update();
    };
    // As a new function each time, it is called after every render.
    const rendered = (node: HTMLElement | null) => {
      const prompt = node?.querySelector<HTMLElement>('.ak-composer textarea');
      if (prompt && this.wantsFocus) {
        this.wantsFocus = false;
        prompt.focus();
      }
    };
    // The landmark is inside the widget's node, whose role the main area replaces and then removes.
    return (
      <LabContext.Provider value={this.lab}>
        <div className="ak-frame" role="region" aria-label="Agent" ref={rendered}>
          {this.agent ? (
            <Panel key={this.agent.panel.id} agent={this.agent} tab={this.tab} setTab={setTab} />
          ) : (
            <Empty title="No notebook">Open a notebook to work with its agent.</Empty>
          )}
        </div>
      </LabContext.Provider>
    );
  }

  protected override onAfterShow(): void {
    this.refresh();
  }

  protected override onAfterHide(): void {
    this.refresh();
  }

  protected override onAfterAttach(): void {
    this.title.label = this.isInMainArea ? 'Agent' : '';
    this.title.closable = this.isInMainArea;
    this.refresh();
  }

  protected override onCloseRequest(): void {
    this.parent = null;
    this.closed.emit();
  }

  private refresh(): void {
    this.agent?.setShown(this.isVisible);
    this.agent?.update();
    this.update();
  }

  private agentOf(panel: NotebookPanel): NotebookAgent {
    let agent = this.agents.get(panel);
    if (!agent) {
      agent = this.createAgent(panel);
      agent.changed.connect(this.onChanged, this);
      this.agents.set(panel, agent);
    }
    return agent;
  }

  private readonly onChanged = (agent: NotebookAgent): void => {
    const isShown = agent === this.agent && this.isVisible;
    if (isShown) {
      this.update();
    }
    // A cell of the notebook that is in view shows its own question.
    const isUnseen = !isShown && (agent.outbox.ownsTurn || agent !== this.agent);
    this.remind(agent, isUnseen && !!agent.session?.awaitsApproval);
    const waiting = String(!!this.agent?.session?.awaitsApproval);
    if (waiting !== this.title.dataset.waiting) {
      this.title.dataset = { ...this.title.dataset, waiting };
    }
  };

  /** A turn that waits for approval out of sight would otherwise wait unnoticed. */
  private remind(agent: NotebookAgent, needed: boolean): void {
    const reminder = this.reminders.get(agent);
    if (needed && !reminder) {
      const callback = async () => {
        await this.lab.commands.execute('docmanager:open', { path: agent.panel.context.path });
        await this.lab.commands.execute(CommandId.show);
        agent.endWanted.emit();
      };
      const text = `The agent of ${PathExt.basename(agent.path)} asks to run a step.`;
      const actions = [{ label: 'Show', callback: () => void callback() }];
      this.reminders.set(agent, Notification.warning(text, { autoClose: false, actions }));
    } else if (!needed && reminder) {
      Notification.dismiss(reminder);
      this.reminders.delete(agent);
    }
  }
}
