import React from 'react';

import { TextButton } from './controls';

/** The same as in agentkernel/inkernel/viewing.py. */
export const PAGE_ROWS = 50;

interface Props {
  columns: string[];
  /** One page, which begins at the row `start` of `total`. */
  rows: string[][];
  start: number;
  total: number;
  note?: string;
  goTo: (start: number) => void;
}

export function Grid({ columns, rows, start, total, note, goTo }: Props) {
  const last = Math.floor((total - 1) / PAGE_ROWS) * PAGE_ROWS;
  const [from, to, all] = [start + 1, start + rows.length, total].map(n => n.toLocaleString('en'));
  const page = (label: string, at: number) => (
    <TextButton
      label={label}
      repeats
      disabled={at === start || at < 0 || at > last}
      onClick={() => goTo(at)}
    />
  );
  return (
    <div className="ak-cell">
      <Table key={start} columns={columns} rows={rows} />
      <div className="ak-buttons ak-pager">
        <span>
          {total ? `Rows ${from} to ${to} of ${all}.` : 'No rows.'} {note}
        </span>
        {page('First', 0)}
        {page('Previous', start - PAGE_ROWS)}
        {page('Next', start + PAGE_ROWS)}
        {page('Last', last)}
      </div>
    </div>
  );
}

export function Table({ columns, rows }: Pick<Props, 'columns' | 'rows'>) {
  return (
    <div className="ak-grid" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((name, at) => (
              <th key={at}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {row.map((text, at) => (
                <td key={at}>{text}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
