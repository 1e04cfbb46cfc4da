import { closeIcon, stopIcon } from '@jupyterlab/ui-components';
import React, { KeyboardEvent, SyntheticEvent, useLayoutEffect, useRef, useState } from 'react';

import { bytes } from '../format';
import { attachIcon, queueIcon, sendIcon } from '../icons';
import type { NotebookAgent } from '../notebook/agent';
import { quoteCell } from '../notebook/cells';
import type { Draft } from '../notebook/draft';
import { useCompleter } from './completer';
import { CommandId, useLab } from './context';
import { FileButton, IconButton } from './controls';
import { ModelBar } from './model';

export function Composer({ agent }: { agent: NotebookAgent }) {
  const { commands, preferences } = useLab();
  const { session, draft, outbox } = agent;
  const input = useRef<HTMLTextAreaElement>(null);
  // Setting it also redraws now. The sidebar does so on the next frame, too late to keep the caret.
  const [caret, setCaret] = useState({ at: 0, isMoved: false });
  const moveCaret = (at: number) => setCaret({ at, isMoved: true });
  const completer = useCompleter(agent, caret.at, moveCaret);

  useLayoutEffect(() => {
    const node = input.current!;
    node.style.height = '';
    node.style.height = draft.text && node.scrollHeight ? `${node.scrollHeight}px` : '';
  }, [draft.text]);
  useLayoutEffect(() => {
    if (caret.isMoved) {
      input.current!.setSelectionRange(caret.at, caret.at);
    }
  }, [caret]);

  // Approaches take a line each, so there Enter must start one.
  const sendsWithShift = preferences.sendWithShiftEnter || !!draft.explores;
  const isAtWork = !!session?.running || !!session?.isExploring;
  const stop = () => commands.execute(CommandId.stop);
  const send = (queued: boolean) => {
    void outbox.send(queued);
    moveCaret(0);
  };
  const actionOf = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    const { key, shiftKey, altKey } = event;
    if (key === 'Enter' && (altKey || shiftKey === sendsWithShift)) {
      return () => send(altKey);
    }
    if (key === 'Escape' && isAtWork) {
      return stop;
    }
    const text = recalled(agent, key, event.currentTarget.selectionEnd);
    return text === undefined
      ? undefined
      : () => {
          agent.write({ ...draft, text });
          moveCaret(key === 'ArrowUp' ? 0 : text.length);
        };
  };
  const onKeyDown = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    const action = completer.actionOf(event) ?? actionOf(event);
    if (action && !event.nativeEvent.isComposing) {
      event.preventDefault();
      void action();
    }
  };
  const attach = (files: File[]) => agent.write({ ...draft, files: [...draft.files, ...files] });
  const receive = (event: SyntheticEvent, { files }: DataTransfer) => {
    if (files.length) {
      event.preventDefault();
      attach([...files]);
    }
  };

  const sendKey = `${sendsWithShift ? 'Shift+' : ''}Enter`;
  const isBlank = !draft.text.trim();
  return (
    <div
      className="ak-composer"
      // JupyterLab forbids drops unless their handler keeps the event from it.
      onDragOver={event => {
        event.preventDefault();
        event.stopPropagation();
      }}
      onDrop={event => receive(event, event.dataTransfer)}
      // A spreadsheet puts a picture of its cells beside their text.
      onPaste={event =>
        event.clipboardData.types.includes('text/plain') || receive(event, event.clipboardData)
      }
    >
      {completer.list}
      <Extras draft={draft} write={changed => agent.write(changed)} />
      <textarea
        ref={input}
        rows={2}
        aria-label="Prompt"
        aria-autocomplete="list"
        aria-activedescendant={completer.activeId}
        placeholder={
          draft.explores
            ? 'ridge: Fit a ridge model\nforest: Fit a random forest'
            : session?.isExploring && !session.running
              ? `${sendKey} queues, Esc stops`
              : session?.running
                ? `${sendKey} steers, Alt+Enter queues, Esc stops`
                : `Ask the agent (${sendKey} to send, @ to mention)`
        }
        value={draft.text}
        onChange={({ target }) => {
          agent.write({ ...draft, text: target.value });
          setCaret({ at: target.selectionEnd, isMoved: false });
        }}
        onSelect={({ currentTarget }) =>
          setCaret({ at: currentTarget.selectionEnd, isMoved: false })
        }
        onKeyDown={onKeyDown}
      />
      <div className="ak-composerBar">
        <FileButton icon={attachIcon} label="Attach files" onPick={attach} />
        <ModelBar agent={agent} />
        {session?.running && !isBlank && (
          <IconButton icon={queueIcon} label="Queue for the next turn" onClick={() => send(true)} />
        )}
        {isAtWork && <IconButton icon={stopIcon} label="Stop" onClick={stop} />}
        {!(isAtWork && isBlank) && (
          <IconButton icon={sendIcon} label="Send" disabled={isBlank} onClick={() => send(false)} />
        )}
      </div>
    </div>
  );
}

/** The earlier prompt that Up or Down leads to, unless that would replace something typed. */
function recalled({ session, draft }: NotebookAgent, key: string, caret: number) {
  const earlier = (session?.turns ?? []).filter(turn => turn.kind === 'prompt' && !turn.kept);
  const prompts = ['', ...new Set(earlier.map(turn => turn.prompt).reverse())];
  const at = prompts.indexOf(draft.text);
  const isUp = key === 'ArrowUp' && !draft.text.slice(0, caret).includes('\n');
  const isDown = key === 'ArrowDown' && !draft.text.slice(caret).includes('\n') && at > 0;
  return at >= 0 && (isUp || isDown) ? prompts.at(at + (isUp ? 1 : -1)) : undefined;
}

/** What goes along with the text. */
function Extras({ draft, write }: { draft: Draft; write: (draft: Draft) => void }) {
  const { cells, files, insteadOf } = draft;
  const chip = (key: string | number, text: string, label: string, without: Partial<Draft>) => (
    <div key={key} className="ak-quote">
      <span title={text}>{text}</span>
      <IconButton icon={closeIcon} label={label} onClick={() => write({ ...draft, ...without })} />
    </div>
  );
  return (
    <>
      {draft.explores &&
        chip(
          'explores',
          'One approach a line. Shift+Enter runs them at once.',
          'Send as one prompt instead',
          { explores: false },
        )}
      {insteadOf !== undefined &&
        chip('turn', `Replaces turn ${insteadOf}, on a new branch`, 'Send as a new turn instead', {
          insteadOf: undefined,
        })}
      {cells.map(
        (cell, at) =>
          !cell.isDisposed &&
          chip(at, quoteCell(cell).label, 'Leave the cell out', { cells: cells.toSpliced(at, 1) }),
      )}
      {files.map(({ name, size }, at) =>
        chip(at, `${name} (${bytes(size)})`, `Leave ${name} out`, {
          files: files.toSpliced(at, 1),
        }),
      )}
    </>
  );
}
