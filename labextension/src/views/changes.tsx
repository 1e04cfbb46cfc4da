/** The review: what the agent changed in its copy of the project, to accept or reject. */

import { refreshIcon } from '@jupyterlab/ui-components';
import React, { useState } from 'react';

import { accept, reject, revert, showWide } from '../actions/review';
import { applyFile, previewFile } from '../actions/workspace';
import { counted, filesAndCells } from '../format';
import { widenIcon } from '../icons';
import type { CellChange, FileChange } from '../protocol';
import { SessionProps, useLab, useQuery } from './context';
import { Banner, Caret, Empty, IconButton, TextButton, Unanswered } from './controls';
import { DiffView } from './diff';
import { Section } from './section';

const MOST_OPEN_AT_FIRST = 5;

export function Changes({ agent, session }: SessionProps) {
  const lab = useLab();
  const query = useQuery(session, 'review', {});
  if (!query.value) {
    return <Unanswered query={query} />;
  }
  const { files, cells, ignored, can_revert } = query.value;
  // By name, so that a change that has not been shown yet is not among them.
  const paths = [...files.map(each => each.path), ...cells.map(each => each.cell_id)];
  const conflicts = [...files, ...cells].filter(each => each.conflict).length;
  const disabled = agent.isBusy;
  const revertButton = can_revert && (
    <TextButton
      label="Revert the last accept"
      disabled={disabled}
      onClick={() => revert(agent, session, lab)}
    />
  );
  const startsOpen = paths.length <= MOST_OPEN_AT_FIRST;
  const row = (change: FileChange | CellChange) => (
    <Change key={nameOf(change)} {...{ agent, session, change, startsOpen }} />
  );
  return (
    <div className="ak-scroller ak-review">
      {paths.length ? (
        <>
          <div className="ak-decide">
            <p>{filesAndCells(files.length, cells.length)} to review</p>
            <IconButton
              icon={refreshIcon}
              label="Compare with your files again"
              onClick={() => session.touch()}
            />
            <TextButton
              primary
              label="Accept all"
              title={conflicts ? `First settle ${counted(conflicts, 'conflict')}.` : undefined}
              disabled={disabled || conflicts > 0}
              onClick={() => accept(agent, session, paths, lab)}
            />
            <TextButton
              label="Reject all"
              disabled={disabled}
              onClick={() => reject(agent, session, paths)}
            />
          </div>
          {files.length > 0 && (
            <Section title="Files" query={query} items={() => files} row={row} />
          )}
          {cells.length > 0 && (
            <Section title="Cells" query={query} items={() => cells} row={row} />
          )}
          {revertButton}
        </>
      ) : (
        <Empty title="Nothing to review" action={revertButton}>
          The agent works in a copy of your project. What it changes there waits here until you
          accept it.
        </Empty>
      )}
      {ignored.length > 0 && (
        <Section title="Ignored" folded query={query} items={() => ignored} row={row} />
      )}
    </div>
  );
}

/** For the tab's name. */
export function WaitingCount({ session }: Pick<SessionProps, 'session'>) {
  const { value } = useQuery(session, 'review', { lines: false });
  const count = value && value.files.length + value.cells.length;
  return count ? <span className="ak-badge">{count}</span> : null;
}

function nameOf(change: FileChange | CellChange): string {
  return 'path' in change ? change.path : change.cell_id;
}

function Change(props: SessionProps & { change: FileChange | CellChange; startsOpen: boolean }) {
  const { agent, session, change } = props;
  const { kind, conflict, diff } = change;
  const lab = useLab();
  const [open, setOpen] = useState(props.startsOpen && kind !== 'deleted');
  const file = 'path' in change ? change : null;
  const path = nameOf(change);
  const slash = path.lastIndexOf('/') + 1;
  const title = 'path' in change ? path : (change.before || change.source).trim().split('\n')[0];
  return (
    <li className="ak-file" aria-label={title}>
      <button className="ak-fold" title={title} aria-expanded={open} onClick={() => setOpen(!open)}>
        <Caret open={open} />
        <code className="ak-name">
          {file ? path.slice(slash) : title} <span>{path.slice(0, slash)}</span>
        </code>
      </button>
      <div className="ak-decide">
        <p>
          <span data-kind={kind}>{kind}</span> {file?.summary}
        </p>
        {diff && (
          <IconButton icon={widenIcon} label="Show it wide" onClick={() => showWide(title, diff)} />
        )}
        <TextButton
          label="Accept"
          disabled={agent.isBusy || !!conflict}
          onClick={() => accept(agent, session, [path], lab)}
        />
        <TextButton
          label="Reject"
          disabled={agent.isBusy}
          onClick={() => reject(agent, session, [path])}
        />
      </div>
      {conflict && (
        <Banner level="error">
          <p>Conflict. {conflict}</p>
          {file && diff && kind !== 'deleted' && (
            <TextButton
              label="Use the agent's"
              disabled={agent.isBusy}
              onClick={() => applyFile(agent, session, `//${path}`)}
            />
          )}
        </Banner>
      )}
      {file?.caution && (
        <Banner level="warning">
          <p>{file.caution}</p>
        </Banner>
      )}
      {open && diff && <DiffView diff={diff} label={`Changes to ${title}`} />}
      {open && file && !diff && kind !== 'deleted' && (
        <button
          className="ak-link"
          onClick={() => void previewFile(agent, session, `//${path}`, lab)}
        >
          Preview the agent's version
        </button>
      )}
    </li>
  );
}
