/** Approaches side by side: live while they run, and then as one comparison. */

import React from 'react';

import { dropForks, keepFork, openFork } from '../actions/explorations';
import { counted, dollars, duration } from '../format';
import { callText } from '../host/progress';
import { isUnderWay } from '../host/session';
import type { Approach, Exploration } from '../protocol';
import type { SessionProps } from './context';
import { Activity, Banner, once, TextButton } from './controls';
import { Table } from './grid';
import { Code, MarkdownText, Output } from './rendered';
import { Approval } from './step';
import { ENDINGS } from './turn';

const MOST_SHARED = 20;

export function ExplorationView({
  exploration,
  ...props
}: SessionProps & { exploration: Exploration }) {
  const { approaches } = exploration;
  const isOver = !approaches.some(isUnderWay);
  const forks = approaches.flatMap(each => each.fork ?? []);
  return (
    <section className="ak-turn ak-exploration" aria-label="Exploration" aria-busy={!isOver}>
      <p className="ak-deed">
        {isOver ? 'Tried' : 'Trying'} {counted(approaches.length, 'way')} at once
      </p>
      <div className="ak-approaches">
        {approaches.map(each => (
          <ApproachView key={each.name} approach={each} {...props} />
        ))}
      </div>
      {isOver && (
        <Table columns={['', ...approaches.map(each => each.name)]} rows={compared(approaches)} />
      )}
      {isOver && forks.length > 1 && (
        <button
          className="ak-link"
          onClick={once(() => dropForks(props.agent, props.session, forks))}
        >
          Drop all their forks
        </button>
      )}
    </section>
  );
}

function ApproachView({ agent, session, approach }: SessionProps & { approach: Approach }) {
  const { name, fork, status, activity, answer, error, effects } = approach;
  const asking = isUnderWay(approach) && session.asking?.approach === name ? session.asking : null;
  const stop = () => agent.attempt(null, () => session.request('interrupt', { approach: name }));
  const ending = status !== 'queued' && ENDINGS[status];
  return (
    <div
      className="ak-approach"
      role="group"
      aria-label={name}
      data-status={asking ? 'waiting' : status}
    >
      <header>
        <b>{name}</b>
        <p title={approach.prompt}>{approach.prompt}</p>
      </header>
      {answer && <MarkdownText text={answer} isReply />}
      {approach.figures.map((figure, at) => (
        <Output key={at} output={figure} />
      ))}
      {error && (
        <Banner level="warning">
          <p>{error}</p>
        </Banner>
      )}
      {asking && (
        <>
          <Code code={callText(asking.tool, asking.input)} language="python" />
          <Approval key={asking.call_id} agent={agent} session={session} call={asking} />
        </>
      )}
      {isUnderWay(approach) && !asking && (
        <Activity label={status === 'queued' ? 'Waiting for room' : activity || 'Working'} />
      )}
      <footer>
        {(ending || effects) && (
          <p className="ak-changes">{[ending, effects].filter(Boolean).join(' · ')}</p>
        )}
        <div className="ak-buttons">
          {isUnderWay(approach) ? (
            <TextButton label="Stop" onClick={stop} />
          ) : fork ? (
            <>
              <TextButton
                primary={status === 'ok'}
                label="Keep"
                title="Go on from this one. Undo takes that back."
                disabled={agent.isBusy}
                onClick={() => keepFork(agent, session, fork)}
              />
              <TextButton label="Open" onClick={() => openFork(agent, fork)} />
              <TextButton
                label="Drop"
                disabled={agent.isBusy}
                onClick={() => dropForks(agent, session, [fork])}
              />
            </>
          ) : (
            <span className="ak-changes">Its fork was dropped.</span>
          )}
        </div>
      </footer>
    </div>
  );
}

/** The scalars that approaches share by name, then time and cost. */
function compared(approaches: Approach[]): string[][] {
  const scalars = approaches.map(each => new Map(Object.entries(each.scalars)));
  const names = [...new Set(scalars.flatMap(each => [...each.keys()]))].filter(
    name => scalars.filter(each => each.has(name)).length >= Math.min(2, approaches.length),
  );
  const rows = names
    .slice(0, MOST_SHARED)
    .map(name => [name, ...scalars.map(each => spelled(each.get(name)))]);
  rows.push(['Time', ...approaches.map(each => duration(each.seconds))]);
  if (approaches.some(each => each.cost)) {
    rows.push(['Cost', ...approaches.map(each => dollars(each.cost ?? 0))]);
  }
  return rows;
}

function spelled(value: Approach['scalars'][string] | undefined): string {
  if (typeof value === 'number' && !Number.isInteger(value)) {
    return Math.abs(value) >= 1e5
      ? Math.round(value).toLocaleString('en')
      : String(+value.toPrecision(5));
  }
  return String(value ?? '');
}
