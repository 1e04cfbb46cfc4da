/** The frame around the tabs: the notebook's name, the toolbar, and what needs attention. */

import { PathExt } from '@jupyterlab/coreutils';
import { closeIcon, HTMLSelect, LabIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent } from 'react';

import { canContinue, continueExport, restoreSession } from '../actions/sessions';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import { Changes, WaitingCount } from './changes';
import { Chat } from './chat';
import { CommandId, useLab } from './context';
import { Activity, Banner, Empty, IconButton, StatusDot, TextButton } from './controls';
import { Orphans } from './orphans';
import { ServersQuestion } from './servers';
import { listedSessions, Sessions } from './sessions';
import { State } from './state';
import { Timeline } from './timeline';

const TABS = ['Chat', 'Changes', 'Timeline', 'State', 'Sessions'] as const;
export type Tab = (typeof TABS)[number];

interface TabProps {
  tab: Tab;
  setTab: (tab: Tab) => void;
}

export function Panel({ agent, tab, setTab }: TabProps & { agent: NotebookAgent }) {
  const { commands } = useLab();
  return (
    <>
      <div className="ak-title">
        <h2 title={agent.path}>{PathExt.basename(agent.path)}</h2>
        {commands.isVisible(CommandId.move) && <CommandButton id={CommandId.move} />}
      </div>
      <Toolbar agent={agent} />
      <Tabs session={agent.session} tab={tab} setTab={setTab} />
      <Attention agent={agent} tab={tab} setTab={setTab} />
      <div id="ak-tabpanel" className="ak-body" role="tabpanel" aria-labelledby={`ak-tab-${tab}`}>
        <Body agent={agent} tab={tab} />
      </div>
    </>
  );
}

function Body({ agent, tab }: { agent: NotebookAgent; tab: Tab }) {
  const { session } = agent;
  if (!agent.sessions && !session) {
    const retry = <TextButton label="Try again" onClick={() => agent.refresh()} />;
    return agent.outage ? (
      <Empty title="The agent is not available" action={retry}>
        {agent.outage}
      </Empty>
    ) : (
      <Activity label="Loading" />
    );
  }
  // The chat is only hidden, so that what the user unfolded stays so.
  return (
    <>
      <div className="ak-body" hidden={tab !== 'Chat'}>
        <Chat agent={agent} />
      </div>
      {tab !== 'Chat' && <OtherView agent={agent} tab={tab} />}
    </>
  );
}

function OtherView({ agent, tab }: { agent: NotebookAgent; tab: Exclude<Tab, 'Chat'> }) {
  const { session } = agent;
  if (tab === 'Sessions') {
    return (
      <div className="ak-scroller">
        {session ? <Sessions agent={agent} session={session} /> : <NoSession />}
        <Orphans agent={agent} />
      </div>
    );
  }
  const View = { Changes, Timeline, State }[tab];
  return session ? <View key={session.id} agent={agent} session={session} /> : <NoSession />;
}

function NoSession() {
  const { commands } = useLab();
  const create = (
    <TextButton label="New session" onClick={() => commands.execute(CommandId.create)} />
  );
  return (
    <Empty title="No session yet" action={create}>
      Your first prompt starts one. It keeps the conversation, variables, files and packages
      together.
    </Empty>
  );
}

function CommandButton({ id }: { id: string }) {
  const { commands } = useLab();
  return (
    <IconButton
      icon={commands.icon(id) as LabIcon}
      label={commands.caption(id)}
      disabled={!commands.isEnabled(id)}
      onClick={() => commands.execute(id)}
    />
  );
}

function Toolbar({ agent }: { agent: NotebookAgent }) {
  const { session } = agent;
  const sessions = listedSessions(agent);
  const { create, undo, redo, fork, explore } = CommandId;
  return (
    <div className="ak-toolbar" role="group" aria-label="Session">
      {session && <StatusDot info={session.info} />}
      <HTMLSelect
        aria-label="Current session"
        title="Switch session"
        disabled={!session}
        value={session?.id ?? ''}
        options={
          session
            ? sessions.map(({ id, name }) => ({ value: id, label: name }))
            : [{ value: '', label: 'No session' }]
        }
        onChange={event => agent.select(sessions[event.target.selectedIndex])}
      />
      {[create, undo, redo, fork, explore, CommandId.export].map(id => (
        <CommandButton key={id} id={id} />
      ))}
    </div>
  );
}

function Tabs({ session, tab, setTab }: TabProps & { session: LiveSession | null }) {
  const onKeyDown = (event: KeyboardEvent<HTMLElement>) => {
    const at = TABS.indexOf(tab);
    const moves: Record<string, number> = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      Home: 0,
      End: -1,
    };
    if (event.key in moves) {
      const next = (moves[event.key] + TABS.length) % TABS.length;
      setTab(TABS[next]);
      (event.currentTarget.children[next] as HTMLElement).focus();
      event.preventDefault();
    }
  };
  return (
    <div className="ak-tabs" role="tablist" aria-label="Agent views" onKeyDown={onKeyDown}>
      {TABS.map(name => (
        <button
          key={name}
          id={`ak-tab-${name}`}
          role="tab"
          aria-selected={name === tab}
          aria-controls="ak-tabpanel"
          tabIndex={name === tab ? 0 : -1}
          onClick={() => setTab(name)}
        >
          {name}
          {name === 'Chat' && session?.awaitsApproval && (
            <span className="ak-waiting" role="img" aria-label="waits for approval" />
          )}
          {name === 'Changes' && session && <WaitingCount key={session.id} session={session} />}
        </button>
      ))}
    </div>
  );
}

function Attention({ agent, tab, setTab }: TabProps & { agent: NotebookAgent }) {
  const { commands } = useLab();
  const { session, message, working } = agent;
  const busyWith = session?.position?.busy_with;
  const outage = session?.outage ?? (agent.sessions && agent.outage);
  const forks = session?.explorations.flatMap(each => each.approaches.map(({ fork }) => fork));
  const elsewhere = agent.sessions?.find(
    each => each.busy && each.id !== session?.id && !forks?.includes(each.name),
  );
  return (
    <div className="ak-attention">
      {outage && (
        <Banner level="warning">
          <p>{outage}</p>
        </Banner>
      )}
      {message && (
        <Banner level={message.level}>
          <p>{message.text}</p>
          {message.cancellable ? (
            <TextButton label="Cancel" onClick={() => agent.update({ message: null })} />
          ) : (
            <IconButton
              icon={closeIcon}
              label="Dismiss"
              onClick={() => agent.update({ message: null })}
            />
          )}
        </Banner>
      )}
      {tab !== 'Chat' && session?.awaitsApproval && (
        <Banner level="warning">
          <p>A step waits for your approval.</p>
          <TextButton
            label="Show the step"
            onClick={() => {
              setTab('Chat');
              agent.endWanted.emit();
            }}
          />
        </Banner>
      )}
      {session && <ServersQuestion agent={agent} session={session} />}
      {canContinue(agent) && (
        <Banner level="info">
          <p>This notebook is an export of a session.</p>
          <TextButton label="Continue from here" onClick={() => continueExport(agent)} />
        </Banner>
      )}
      {busyWith && !working && !session.running && !(tab === 'Chat' && session.isExploring) && (
        <Banner level="info">
          <p>The session is busy with {busyWith}.</p>
          <TextButton label="Stop" onClick={() => commands.execute(CommandId.stop)} />
        </Banner>
      )}
      {session?.info.always_allowed && (
        <Banner level="info">
          <p>
            Calls of {session.position?.always_tools.join(', ')} run unasked, as Always was chosen.
          </p>
          <TextButton
            label="Ask again"
            onClick={() => agent.attempt(null, () => session.request('ask-again', {}))}
          />
        </Banner>
      )}
      {session?.info.status === 'expired' && !working && (
        <Banner level="warning">
          <p>This session expired. It can go on from its last checkpoint.</p>
          <TextButton label="Restore" onClick={() => restoreSession(agent, session.info)} />
        </Banner>
      )}
      {elsewhere && (
        <Banner level="info">
          <p>
            <b>{elsewhere.name}</b> is working.
          </p>
          <TextButton label="Watch" onClick={() => agent.select(elsewhere)} />
        </Banner>
      )}
      {working && <Activity label={working} />}
    </div>
  );
}
