import { Clipboard, Dialog, showDialog } from '@jupyterlab/apputils';
import {
  addBelowIcon,
  checkIcon,
  closeIcon,
  copyIcon,
  launchIcon,
} from '@jupyterlab/ui-components';
import React, { memo, useState } from 'react';

import { insertCode } from '../actions/turns';
import { clipped, duration } from '../format';
import type { LiveSession } from '../host/session';
import { CALLS, Step } from '../protocol';
import { Actor, CommandId, Lab, LabContext, useLab } from './context';
import { Caret, Icon, IconButton, Spinner, TextButton } from './controls';
import { Code, Output } from './rendered';

const STATUS_LABELS: Record<Step['status'], string> = {
  writing: 'being written',
  waiting: 'waiting for approval',
  running: 'running',
  ok: 'done',
  error: 'failed',
};

export interface PartProps {
  agent: Actor;
  session: LiveSession;
  /** The number of the turn. */
  number: number;
  /** Whether what Python showed folds away too, since the turn's results are shown apart. */
  quiet?: boolean;
}

type StepProps = PartProps & { step: Step };

/** A tool call. Its code folds away when it is done; what Python showed stays in view. */
export const StepView = memo(function StepView(props: StepProps) {
  const { agent, session, number, quiet, step } = props;
  const lab = useLab();
  const [chosen, choose] = useState<boolean>();
  const isPython = step.tool === 'python';
  const isDone = step.status === 'ok' || step.status === 'error';
  const isWaiting = step.status === 'waiting';
  const open = isWaiting || (chosen ?? (isPython && (!isDone || lab.preferences.expandCode)));
  const showsAll = open || (isPython ? !quiet : step.status === 'error');
  const outputs = showsAll
    ? step.outputs
    : step.outputs.filter(each => each.output_type === 'error');
  return (
    <section
      className="ak-step"
      data-status={step.status}
      aria-label={`${step.tool} step, ${STATUS_LABELS[step.status]}`}
    >
      <header>
        <button className="ak-fold" aria-expanded={open} onClick={() => choose(!open)}>
          <Caret open={open} />
          {open || !isPython ? (
            <span>{isPython ? 'Python' : describeCall(step)}</span>
          ) : (
            <code>{gist(step.code)}</code>
          )}
        </button>
        {isPython && isDone && (
          <span className="ak-actions">
            <IconButton icon={launchIcon} label="Show larger" onClick={() => enlarge(step, lab)} />
            <IconButton
              icon={copyIcon}
              label="Copy the code"
              onClick={() => Clipboard.copyToSystem(step.code)}
            />
            <IconButton
              icon={addBelowIcon}
              label="Insert as a cell"
              onClick={() => insertCode(agent, session, number, step.call_id)}
            />
          </span>
        )}
        <span className="ak-stepStatus" title={isDone ? duration(step.seconds) : undefined}>
          {isDone ? (
            <Icon icon={step.status === 'ok' ? checkIcon : closeIcon} />
          ) : (
            !isWaiting && <Spinner />
          )}
        </span>
      </header>
      {open && <CallText step={step} />}
      {isWaiting && <Approval agent={agent} session={session} call={step} />}
      {outputs.length > 0 && (
        <div className="ak-outputs">
          {outputs.map((output, index) => (
            <Output key={index} output={brief(output, open)} growing={!isDone} />
          ))}
        </div>
      )}
    </section>
  );
});

function CallText({ step }: { step: Step }) {
  try {
    const { approaches } = JSON.parse(step.code) as { approaches: Record<string, string>[] };
    if (step.tool === 'explore') {
      const lines = approaches.map(({ name, prompt }) => `${name}: ${prompt}`);
      return <p className="ak-hint ak-lines">{lines.join('\n')}</p>;
    }
  } catch {
    // It is code, or it is still being written.
  }
  return <Code code={step.code} language={step.tool === 'python' ? 'python' : 'json'} />;
}

function enlarge(step: Step, lab: Lab): Promise<unknown> {
  const body = (
    <LabContext.Provider value={lab}>
      <div className="ak-preview">
        <Code code={step.code} language="python" />
        {step.outputs.map((output, index) => (
          <Output key={index} output={output} />
        ))}
      </div>
    </LabContext.Provider>
  );
  return showDialog({ title: 'Step', body, buttons: [Dialog.okButton({ label: 'Close' })] });
}

/** What fits the sidebar. Laying out all of a flood of text, at each update, would stall the page. */
export function brief(output: Step['outputs'][number], open: boolean): Step['outputs'][number] {
  if (output.output_type === 'error' && !open) {
    const text = clipped(`${String(output.ename)}: ${String(output.evalue)}`);
    return { output_type: 'stream', name: 'stderr', text };
  }
  return output.output_type === 'stream'
    ? { ...output, text: clipped(output.text as string) }
    : output;
}

/** The line that says most about a cell: its first that is not blank or an import. */
function gist(code: string): string {
  const lines = code.trim().split('\n');
  return lines.find(line => !/^(\s*$|import |from \S+ import )/.test(line)) ?? lines[0];
}

/** What a call of a built-in tool is to do, or did. Any other goes by its tool's name. */
function describeCall({ tool, code, status }: Step): string {
  try {
    const input = JSON.parse(code) as Partial<Record<string, string>>;
    if (tool === 'explore' && Array.isArray(input.approaches)) {
      return `Try ${input.approaches.length} approaches at once`;
    }
    const known = CALLS[`${tool} ${String(input.action)}`]?.[status === 'ok' ? 1 : 0] ?? tool;
    return known.replace(/\{(\w+)\}/g, (_, name: string) => input[name] ?? '');
  } catch {
    return tool; // It is still being written.
  }
}

export function Approval(
  props: Pick<PartProps, 'agent' | 'session'> & { call: Pick<Step, 'call_id' | 'tool'> },
) {
  const { agent, session, call } = props;
  const { commands } = useLab();
  const [reason, setReason] = useState('');
  const answer = (decision: 'allow' | 'always' | 'deny') => () =>
    agent.attempt(null, async () => {
      await session.request('approve', { call_id: call.call_id, decision, reason });
      // These buttons are about to go, and would take the keyboard's place with them.
      if (agent.cellId) {
        agent.panel.content.activate();
      } else {
        await commands.execute(CommandId.show);
      }
    });
  return (
    <div className="ak-approval" role="group" aria-label="Approval">
      <b>Run this step?</b>
      {call.tool.startsWith('mcp__') && (
        <span>It runs outside the sandbox, and undo cannot take it back.</span>
      )}
      <div className="ak-buttons">
        <TextButton primary label="Allow" onClick={answer('allow')} />
        <TextButton
          label="Always"
          title="Allow this and later calls of this tool, until a pause or an undo"
          onClick={answer('always')}
        />
        <TextButton label="Deny" onClick={answer('deny')} />
      </div>
      <input
        className="ak-input"
        aria-label="Reason for denying"
        placeholder="Or deny with a reason…"
        value={reason}
        onChange={event => setReason(event.target.value)}
        onKeyDown={event =>
          event.key === 'Enter' && !event.nativeEvent.isComposing && void answer('deny')()
        }
      />
    </div>
  );
}
