import { Clipboard } from '@jupyterlab/apputils';
import { copyIcon, editIcon, refreshIcon } from '@jupyterlab/ui-components';
import React, { memo, useState } from 'react';

import { insertCode } from '../actions/turns';
import { previewFile } from '../actions/workspace';
import { dollars, duration, filesAndCells, tokens } from '../format';
import { BLANK, joined } from '../notebook/draft';
import type { Prose, Step, Turn } from '../protocol';
import { changedTables } from './comparison';
import { CommandId, SessionProps, useLab } from './context';
import { Activity, Banner, Caret, IconButton, once } from './controls';
import { Imported } from './imported';
import { replyClicks } from './links';
import { Prompt } from './prompt';
import { MarkdownText } from './rendered';
import { PartProps, StepView } from './step';

export const ENDINGS: Partial<Record<Turn['status'], string>> = {
  error: 'Failed',
  interrupted: 'Stopped',
  limit: 'Stopped at a limit',
  refused: 'The model declined',
};

type TurnProps = SessionProps & { turn: Turn; replacedBy?: number };

export const TurnView = memo(function TurnView({ turn, replacedBy, ...props }: TurnProps) {
  const lab = useLab();
  const isRunning = turn.status === 'running';
  const isWaiting = turn.parts.some(part => part.type === 'step' && part.status === 'waiting');
  const ran = turn.parts.filter(p => p.type === 'step' && p.tool === 'python' && p.status === 'ok');
  // The error of the user's own code is already in its step's output.
  const error = turn.error_code === 'CODE_ERROR' ? null : turn.error;
  return (
    <article
      className="ak-turn"
      aria-label={`Turn ${turn.number}`}
      aria-busy={isRunning}
      data-status={turn.status}
      data-anchor={turn.number}
      onClick={replyClicks(lab, props.agent, props.session.info.name)}
    >
      {turn.kind === 'load' && !isRunning && (
        <Imported session={props.session} number={turn.number} />
      )}
      {turn.kind === 'prompt' ? (
        <Prompt text={turn.prompt} />
      ) : (
        <p className="ak-deed">{turn.kind === 'execute' ? 'Code, run directly' : turn.prompt}</p>
      )}
      {replacedBy && (
        <Banner level="warning">
          <p>Replaced by turn {replacedBy}, so its work is no longer part of the session.</p>
        </Banner>
      )}
      {turn.attachments.map(path => (
        <button
          key={path}
          className="ak-link"
          onClick={once(() => previewFile(props.agent, props.session, path, lab))}
        >
          {path}
        </button>
      ))}
      {turn.parts.map((part, index) => (
        <PartView
          key={part.type === 'step' ? part.call_id : index}
          part={part}
          number={turn.number}
          {...props}
        />
      ))}
      {error && (
        <Banner level={turn.status === 'error' ? 'error' : 'warning'}>
          <p>{error}</p>
        </Banner>
      )}
      {isRunning ? (
        !isWaiting && <Activity label={turn.activity || 'Working'} />
      ) : (
        <div className="ak-turnEnd">
          <Footer turn={turn} />
          {turn.kind === 'prompt' && !turn.kept && <Actions turn={turn} {...props} />}
        </div>
      )}
      {!isRunning && ran.length > 1 && (
        <button
          className="ak-link"
          onClick={once(() => insertCode(props.agent, props.session, turn.number))}
        >
          Insert all steps as cells
        </button>
      )}
    </article>
  );
});

function Actions({ agent, turn }: SessionProps & { turn: Turn }) {
  const { commands } = useLab();
  const again = { ...BLANK, text: turn.prompt, insteadOf: turn.number };
  const edit = () => {
    agent.write(joined([again, agent.draft]));
    return commands.execute(CommandId.show);
  };
  return (
    <span className="ak-actions">
      {turn.text && (
        <IconButton
          icon={copyIcon}
          label="Copy the reply"
          onClick={() => Clipboard.copyToSystem(turn.text)}
        />
      )}
      <IconButton icon={editIcon} label="Edit the prompt" onClick={edit} />
      <IconButton
        icon={refreshIcon}
        label="Retry, on a new branch"
        onClick={() => agent.outbox.enqueue(again)}
      />
    </span>
  );
}

export function PartView({ part, ...props }: PartProps & { part: Prose | Step }) {
  return part.type === 'step' ? <StepView step={part} {...props} /> : <ProseView prose={part} />;
}

function ProseView({ prose }: { prose: Prose }) {
  const { preferences } = useLab();
  const [open, setOpen] = useState(false);
  switch (prose.kind) {
    case 'text':
      return <MarkdownText text={prose.text} isReply />;
    case 'user':
      return <Prompt text={prose.text} />;
    case 'notice':
      return <p className="ak-notice">{prose.text}</p>;
    case 'reasoning':
      return preferences.showReasoning ? (
        <div className="ak-reasoning">
          <button className="ak-fold" aria-expanded={open} onClick={() => setOpen(!open)}>
            <Caret open={open} />
            Reasoning
          </button>
          {open && <MarkdownText text={prose.text} />}
        </div>
      ) : null;
  }
}

export function Footer(props: { turn: Turn; session?: string; replayed?: boolean }) {
  const { turn, session = 'default', replayed } = props;
  const { commands } = useLab();
  const used = !replayed && tokens(turn.usage);
  const ending = ENDINGS[turn.status];
  return (
    <footer className="ak-footer">
      {turn.changes && <p className="ak-changes">{turn.effects || turn.changes}</p>}
      {changedTables(turn).map(name => (
        <button
          key={name}
          className="ak-link"
          onClick={once(() =>
            commands.execute(CommandId.compare, {
              session: props.session,
              name,
              turn: turn.number,
            }),
          )}
        >
          What changed in {name}
        </button>
      ))}
      {turn.to_review + turn.cells_to_review > 0 && (
        <button
          className="ak-link"
          onClick={() => void commands.execute(CommandId.review, { session: props.session })}
        >
          {filesAndCells(turn.to_review, turn.cells_to_review)} to review
        </button>
      )}
      <p className="ak-facts">
        <span>
          Turn {turn.number}
          {session !== 'default' && ` of ${session}`}
        </span>
        {ending && <span className="ak-ending">{ending}</span>}
        <span>{replayed ? 'replayed, with no model call' : duration(turn.seconds)}</span>
        {used && <span title={used.detail}>{used.total}</span>}
        {!replayed && !!turn.cost && <span>{dollars(turn.cost)}</span>}
      </p>
    </footer>
  );
}
