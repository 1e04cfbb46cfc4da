import React, { useState } from 'react';

import { exportSession } from '../actions/export';
import { fork, goTo } from '../actions/sessions';
import { ago } from '../format';
import { forkIcon, goToIcon } from '../icons';
import type { Changes, Node } from '../protocol';
import { changedTables, showComparison } from './comparison';
import { SessionProps, useLab, useQuery } from './context';
import { Empty, IconButton, TextButton, Unanswered } from './controls';
import { GraphSlice, layOut } from './graph';

const PAGE = 100;
const CHANGES_SHOWN = 50;
const SIGNS = { added: '+', changed: '~', removed: '−' } as const;
const START: Node = {
  number: 0,
  parent: 0,
  kind: 'reset',
  title: 'Start',
  status: 'ok',
  changes: '',
  effects: '',
  started: 0,
  on_branch: true,
  reachable: true,
  cell: null,
};

export function Timeline({ agent, session }: SessionProps) {
  const [limit, setLimit] = useState(PAGE);
  const [expanded, setExpanded] = useState<number | null>(null);
  const query = useQuery(session, 'timeline', { limit });
  if (!query.value) {
    return <Unanswered query={query} />;
  }
  if (!query.value.length) {
    return (
      <Empty title="No turns yet">
        Each turn is a checkpoint that you can go back to or fork from.
      </Empty>
    );
  }
  const isComplete = query.value[0].number === 1;
  const nodes = [...(isComplete ? [START] : []), ...query.value].reverse();
  const { slices, lanes } = layOut(nodes);
  return (
    <div className="ak-scroller">
      <ol className="ak-list" aria-label="Turns, newest first">
        {nodes.map((node, index) => {
          const { number } = node;
          const isCurrent = number === session.position?.turn;
          const isOpen = number === expanded;
          const name = number ? `turn ${number}` : 'the start';
          const disabled = agent.isBusy || !node.reachable;
          return (
            <li
              key={number}
              className="ak-row ak-node"
              aria-current={isCurrent}
              data-aside={!node.on_branch}
            >
              <GraphSlice slice={slices[index]} lanes={lanes} isRoot={!number} />
              <div className="ak-nodeBody">
                <button
                  className="ak-rowMain"
                  title={node.title}
                  disabled={!number}
                  aria-expanded={number ? isOpen : undefined}
                  onClick={() => setExpanded(isOpen ? null : number)}
                >
                  <span className="ak-name">{node.title}</span>
                  {node.changes && (
                    <span className="ak-changes">{node.effects || node.changes}</span>
                  )}
                  {number > 0 && <Facts node={node} />}
                </button>
                {isOpen && <Details agent={agent} session={session} node={node} />}
              </div>
              <span className="ak-actions">
                {!isCurrent && (
                  <IconButton
                    icon={goToIcon}
                    label={`Go to ${name}`}
                    disabled={disabled}
                    onClick={() => goTo(agent, session, number)}
                  />
                )}
                <IconButton
                  icon={forkIcon}
                  label={`Fork from ${name}`}
                  disabled={disabled}
                  onClick={() => fork(agent, session, number)}
                />
              </span>
            </li>
          );
        })}
      </ol>
      {!isComplete && (
        <TextButton label="Show earlier turns" onClick={() => setLimit(limit + PAGE)} />
      )}
    </div>
  );
}

function Facts({ node }: { node: Node }) {
  return (
    <span className="ak-facts" data-status={node.status}>
      <span>Turn {node.number}</span>
      {node.status !== 'ok' && <span className="ak-ending">{node.status}</span>}
      {!node.on_branch && <span className="ak-announcer">on another branch</span>}
      {!node.reachable && <span>checkpoint freed</span>}
      <span>{ago(node.started)}</span>
    </span>
  );
}

function Details({ agent, session, node }: SessionProps & { node: Node }) {
  const lab = useLab();
  const query = useQuery(session, 'diff', { new: node.number });
  const diff = query.value;
  return (
    <div className="ak-details">
      {!diff && <Unanswered query={query} />}
      {diff && !diff.summary && <p className="ak-hint">No variable, file or package changed.</p>}
      {diff && (
        <>
          <ChangeList title="Variables" changes={diff.variables} />
          <ChangeList title="Files" changes={diff.files} />
          <ChangeList title="Packages" changes={diff.packages} />
        </>
      )}
      {changedTables(node).map(name => (
        <TextButton
          key={name}
          label={`What changed in ${name}`}
          onClick={() => showComparison(agent, session, name, node.number)}
        />
      ))}
      <TextButton
        label="Export up to here"
        disabled={agent.isBusy}
        onClick={() => exportSession(agent, session, lab, node.number)}
      />
    </div>
  );
}

function ChangeList({ title, changes }: { title: string; changes: Changes }) {
  const rows = (['added', 'changed', 'removed'] as const).flatMap(kind =>
    Object.entries(changes[kind]).map(([name, description]) => ({ kind, name, description })),
  );
  if (!rows.length) {
    return null;
  }
  return (
    <>
      <h4>{title}</h4>
      <ul className="ak-list">
        {rows.slice(0, CHANGES_SHOWN).map(({ kind, name, description }) => (
          <li key={name} title={description}>
            <span className="ak-sign" data-kind={kind} role="img" aria-label={kind}>
              {SIGNS[kind]}
            </span>
            <code>{name}</code> {description}
          </li>
        ))}
        {rows.length > CHANGES_SHOWN && <li>and {rows.length - CHANGES_SHOWN} more</li>}
      </ul>
    </>
  );
}
