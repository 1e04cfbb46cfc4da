/** How events build up a turn: the counterpart of agentkernel/progress.py, under one test. */

import type { AnyEvent, Prose, Step, Turn } from '../protocol';

/** Parts that the event leaves alone keep their identity, so they are not drawn again. */
export function advance(turn: Turn, event: AnyEvent): Turn {
  switch (event.type) {
    case 'block-start':
      return { ...turn, activity: event.label };
    case 'block-end': {
      const parts = turn.parts.filter(part => !event.discarded || part.block !== event.block);
      return { ...turn, activity: '', parts };
    }
    case 'text-delta':
      return extend(turn, { type: 'prose', kind: 'text', text: event.text, block: event.block });
    case 'reasoning-delta': {
      const { text, block } = event;
      return extend(turn, { type: 'prose', kind: 'reasoning', text, block });
    }
    case 'steered':
    case 'notice': {
      const kind = event.type === 'notice' ? 'notice' : 'user';
      const said: Prose = { type: 'prose', kind, text: event.text, block: '' };
      return { ...turn, parts: [...turn.parts, said] };
    }
    case 'tool-input-delta':
      return withStep(turn, event, step => ({ code: step.code + event.text, block: event.block }));
    case 'approval-request':
    case 'tool-input-available':
      if (event.type === 'approval-request' && event.approach) {
        return turn;
      }
      return withStep(turn, event, () => ({
        code: callText(event.tool, event.input),
        status: event.type === 'approval-request' ? 'waiting' : 'running',
      }));
    case 'tool-output-delta':
      return withStep(turn, event, step => ({
        outputs: [...step.outputs.slice(0, event.start), ...event.outputs],
      }));
    case 'tool-output-available':
      return withStep(turn, event, () => ({
        outputs: event.outputs,
        seconds: event.seconds,
        status: event.is_error ? 'error' : 'ok',
      }));
    default:
      return turn;
  }
}

export function callText(tool: string, input: Record<string, unknown>): string {
  return tool === 'python' && typeof input.code === 'string' ? input.code : spaced(input);
}

/** JSON as Python writes it, so that a call reads the same while it runs and afterwards. */
function spaced(value: unknown): string {
  if (Array.isArray(value)) {
    return `[${value.map(spaced).join(', ')}]`;
  }
  if (typeof value === 'object' && value !== null) {
    const fields = Object.entries(value).map(([key, item]) => `${spaced(key)}: ${spaced(item)}`);
    return `{${fields.join(', ')}}`;
  }
  return JSON.stringify(value);
}

function extend(turn: Turn, more: Prose): Turn {
  const last = turn.parts.at(-1);
  if (last?.type === 'prose' && last.kind === more.kind && last.block === more.block) {
    return { ...turn, parts: turn.parts.with(-1, { ...last, text: last.text + more.text }) };
  }
  return { ...turn, parts: [...turn.parts, more] };
}

function withStep(
  turn: Turn,
  { call_id, tool = '' }: { call_id: string; tool?: string },
  change: (step: Step) => Partial<Step>,
): Turn {
  const parts = [...turn.parts];
  let index = parts.findLastIndex(part => part.type === 'step' && part.call_id === call_id);
  if (index < 0) {
    index = parts.length;
    const blank = { code: '', outputs: [], seconds: 0, block: '' };
    parts.push({ type: 'step', call_id, tool, status: 'writing', ...blank });
  }
  const step = parts[index] as Step;
  parts[index] = { ...step, ...change(step) };
  return { ...turn, parts };
}
