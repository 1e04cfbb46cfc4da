/** What became of a frame, a series or an array, between two turns or two sessions. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import React, { useEffect, useState } from 'react';

import { messageOf } from '../host/errors';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import type { Comparison } from '../protocol';
import { Query, SessionProps, useQuery } from './context';
import { Unanswered } from './controls';
import { Table } from './grid';

const TURNS_OFFERED = 200;

/** A turn's number, a session's name, or null for the default. */
type Side = number | string | null;

export function isTable(description: string): boolean {
  return /^(\w+ )?(DataFrame|Series|ndarray)\b/.test(description);
}

/** In a turn's one-line diff, only a changed variable that has a shape is followed by one. */
export function changedTables({ changes }: { changes: string }): string[] {
  return [...changes.split(';')[0].matchAll(/~([\p{L}\d_]+) \(/gu)].map(found => found[1]);
}

export function showComparison(
  agent: NotebookAgent,
  session: LiveSession,
  name: string,
  turn: Side,
) {
  const body = <Comparer {...{ agent, session, name, turn }} />;
  const buttons = [Dialog.cancelButton({ label: 'Close' })];
  return showDialog({ title: `What changed in ${name}`, body, buttons });
}

function Comparer({ agent, session, name, turn }: SessionProps & { name: string; turn: Side }) {
  const [sides, setSides] = useState<{ old: Side; new: Side }>({ old: null, new: turn });
  const [key, setKey] = useState('');
  const [query, setQuery] = useState<Query<Comparison>>({});
  useEffect(() => {
    let isLatest = true;
    const columns = key.split(',').flatMap(each => each.trim() || []);
    session.request('compare', { name, ...sides, key: columns }).then(
      value => isLatest && setQuery({ value }),
      (error: unknown) => isLatest && setQuery({ error: messageOf(error) }),
    );
    return () => {
      isLatest = false;
      setQuery({});
    };
  }, [session, name, sides, key]);

  const turns = useQuery(session, 'timeline', { limit: TURNS_OFFERED }).value ?? [];
  const others = agent.sessions?.filter(each => each.id !== session.id) ?? [];
  const choice = (label: string, side: 'old' | 'new', usual: string) => (
    <label>
      {label}
      <select
        className="ak-input"
        value={JSON.stringify(sides[side])}
        onChange={({ target }) => setSides({ ...sides, [side]: JSON.parse(target.value) as Side })}
      >
        <option value="null">{usual}</option>
        {turns.toReversed().map(({ number, title }) => (
          <option key={number} value={number}>
            Turn {number}: {title.slice(0, 40)}
          </option>
        ))}
        {others.map(each => (
          <option key={each.id} value={JSON.stringify(each.name)}>
            The session {each.name}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <div className="ak-cell ak-comparison">
      <div className="ak-sides">
        {choice(
          'From',
          'old',
          typeof sides.new === 'string' ? 'This session' : 'Before it changed',
        )}
        {choice('To', 'new', 'Now')}
        <label>
          Match rows by
          {/* In an input, Enter would close the dialog. */}
          <textarea
            className="ak-input"
            rows={1}
            placeholder="A column"
            onKeyDown={event => {
              if (event.key === 'Enter') {
                event.preventDefault();
                setKey(event.currentTarget.value);
              }
            }}
            onBlur={({ target }) => setKey(target.value)}
          />
        </label>
      </div>
      {query.value ? <Findings found={query.value} /> : <Unanswered query={query} />}
    </div>
  );
}

function Findings({ found }: { found: Comparison }) {
  const count = (number: number) => number.toLocaleString('en');
  const repeats = found.rows_repeated ? ` (${count(found.rows_repeated)} repeat another)` : '';
  const rows = [
    found.rows_added && `${count(found.rows_added)} added${repeats}`,
    found.rows_removed && `${count(found.rows_removed)} removed`,
    found.rows_changed && `${count(found.rows_changed)} changed`,
    found.reordered && 'in another order',
  ].filter(Boolean);
  const [types, nulls, cells] = [found.types, found.nulls, found.cells_changed].map(
    each => new Map<string, unknown>(Object.entries(each)),
  );
  const pair = (value: unknown) => (Array.isArray(value) ? value.join(' → ') : '');
  const columns = [
    ...found.columns_added.map(name => [name, 'added', '', '']),
    ...found.columns_removed.map(name => [name, 'removed', '', '']),
    ...[...new Set([...found.columns_changed, ...nulls.keys()])].map(name => [
      name,
      pair(types.get(name)),
      pair((nulls.get(name) as number[] | undefined)?.map(count)),
      cells.has(name) ? count(cells.get(name) as number) : '',
    ]),
  ];
  const sample = found.sample.map(cell => [cell.row, cell.column, cell.old, cell.new]);
  return (
    <>
      <p>
        <b>
          {count(found.rows_before)} → {count(found.rows_after)} rows
        </b>
        {rows.length ? `: ${rows.join(', ')}.` : columns.length ? '.' : ': nothing changed.'}
        {found.kinds[0] !== found.kinds[1] &&
          ` It was a ${found.kinds[0]}, and is a ${found.kinds[1]}.`}
      </p>
      <p className="ak-changes">
        From {found.old} to {found.new}. Rows were matched by {found.matched_by}.
      </p>
      <Part title="Columns" table={[['', 'type', 'nulls', 'cells changed'], ...columns]} />
      <Part title="Some changed cells" table={[['row', 'column', 'before', 'after'], ...sample]} />
      <Part title="Some added rows" table={found.added_sample} />
      <Part title="Some removed rows" table={found.removed_sample} />
    </>
  );
}

function Part({ title, table: [columns, ...rows] }: { title: string; table: string[][] }) {
  return rows.length ? (
    <section aria-label={title}>
      <h4>{title}</h4>
      <Table columns={columns} rows={rows} />
    </section>
  ) : null;
}
