/** Seeing and choosing what a prompt runs with. */

import React, { useState } from 'react';

import { counted, dollars } from '../format';
import type { Params } from '../host/channel';
import type { NotebookAgent } from '../notebook/agent';
import { insertCells } from '../notebook/cells';
import type { Overview } from '../protocol';
import { CommandId, useLab } from './context';
import { once, TextButton } from './controls';

/** Each provider's name, and a model to begin with. */
const PROVIDERS: Record<string, [string, string]> = {
  anthropic: ['Anthropic', 'claude-opus-5-6'],
  openai: ['OpenAI', 'gpt-6.2-sol'],
  'openai-chat': ['A server with the Chat Completions API', ''],
  bedrock: ['Amazon Bedrock', 'global.anthropic.claude-opus-5-6'],
  vertex: ['Google Vertex AI', 'claude-opus-5-6'],
  foundry: ['Microsoft Foundry', ''],
};
const KEY_PLACES = {
  memory: "Your key is in the server's memory.",
  keyring: "Your key is in the system's keyring.",
};
const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'];

interface Props {
  agent: NotebookAgent;
  overview: Overview;
}

/** `done` is called if the choice has left a model that can be used. */
function choose(agent: NotebookAgent, choice: Params<'choose'>, done?: () => void) {
  return agent.attempt(null, async () => {
    try {
      await agent.session?.request('choose', choice);
    } finally {
      await agent.session?.survey(); // A key that the keyring refused holds all the same.
    }
    if (agent.session?.overview?.has_model) {
      done?.();
    }
  });
}

export function ModelBar({ agent }: { agent: NotebookAgent }) {
  const overview = agent.session?.overview;
  const toggle = () =>
    agent.attempt(null, async () => {
      await (agent.session ?? (await agent.open('default'))).survey();
      agent.update({ choosesModel: !agent.choosesModel });
    });
  return (
    <span className="ak-modelBar">
      <button
        className="ak-chip"
        aria-expanded={agent.choosesModel}
        title={overview?.has_model ? detail({ agent, overview }) : undefined}
        onClick={once(toggle)}
      >
        {overview?.has_model ? overview.model : 'Model…'}
      </button>
      {overview?.has_model && (
        <>
          <select
            className="ak-chip"
            aria-label="Effort"
            value={overview.effort ?? ''}
            onChange={({ target }) => void choose(agent, { settings: { effort: target.value } })}
          >
            <option value="">usual effort</option>
            {EFFORTS.map(effort => (
              <option key={effort} value={effort}>
                {effort} effort
              </option>
            ))}
          </select>
          <select
            className="ak-chip"
            aria-label="Approval mode"
            value={overview.approval}
            onChange={({ target }) => void choose(agent, { settings: { approval: target.value } })}
          >
            <option value="ask">asks first</option>
            <option value="auto">runs unasked</option>
          </select>
          {overview.cost > 0 && <span title="The session's cost">{dollars(overview.cost)}</span>}
        </>
      )}
    </span>
  );
}

function detail({ agent, overview }: Props): string {
  const { provider, model, interpreter, turns, isolation, approval } = overview;
  const asks = approval === 'ask' && !agent.session?.info.always_allowed;
  return [
    `Model: ${model}, from ${provider}`,
    ...(interpreter ? [`Python: ${interpreter}`] : []),
    `${counted(turns, 'turn')} on this branch`,
    `Isolation: ${isolation}`,
    asks ? 'Steps wait for your approval' : 'Steps run without asking',
  ].join('\n');
}

export function ModelForm({ agent, overview }: Props) {
  const { commands } = useLab();
  const [provider, setProvider] = useState(overview.provider);
  const [model, setModel] = useState(overview.model);
  const [address, setAddress] = useState('');
  const [key, setKey] = useState('');
  const [keep, setKeep] = useState(false);
  const keySource = provider === overview.provider && !address.trim() && overview.key_source;
  // Where a line of code would fix it, that is the message's second line.
  const problem = provider === overview.provider ? overview.model_problem : null;
  const [advice, cell] = problem?.replace('No model is set up. ', '').split('\n') ?? [];
  const close = () => {
    agent.update({ choosesModel: false });
    void commands.execute(CommandId.show);
  };
  const save = () => {
    // An address is for one provider.
    const moves = address.trim() || provider !== overview.provider;
    const settings = { provider, model: model.trim(), ...(moves && { base_url: address.trim() }) };
    return model.trim() && choose(agent, { settings, key, keep }, close);
  };
  const field = (label: string, value: string, set: (value: string) => void, hint = '') => (
    <label>
      {label}
      <input
        className="ak-input"
        type={set === setKey ? 'password' : 'text'}
        autoComplete="off"
        spellCheck={false}
        placeholder={hint}
        value={value}
        onChange={({ target }) => set(target.value)}
        onKeyDown={event => event.key === 'Enter' && void save()}
      />
    </label>
  );
  return (
    <div className="ak-setup" role="group" aria-label="Choose a model">
      <h3>{overview.has_model ? 'Choose a model' : 'No model is set up'}</h3>
      <label>
        Provider
        <select
          className="ak-input"
          value={provider}
          onChange={({ target }) => {
            setProvider(target.value);
            setModel(PROVIDERS[target.value][1]);
          }}
        >
          {Object.entries(PROVIDERS).map(([id, [name]]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </label>
      {field('Model', model, setModel, "Its id, or your deployment's name")}
      {field(
        'API key',
        key,
        setKey,
        keySource ? 'Only to replace it' : "Kept in the server's memory",
      )}
      {keySource && !key ? (
        <p className="ak-aside">
          {KEY_PLACES[keySource]}
          <button
            className="ak-link"
            onClick={once(() => choose(agent, { settings: {}, forget_key: true }))}
          >
            Forget it
          </button>
        </p>
      ) : (
        <label className="ak-aside">
          <input type="checkbox" checked={keep} onChange={() => setKeep(!keep)} />
          Keep it in the system's keyring
        </label>
      )}
      {field('Address', address, setAddress, 'Only for a server of your own')}
      <div className="ak-buttons">
        <TextButton primary label="Use this model" disabled={!model.trim()} onClick={save} />
        <TextButton label={overview.has_model ? 'Close' : 'Not now'} onClick={close} />
      </div>
      {advice && (
        <p>
          {cell ? 'Or give the key in a cell.' : advice}
          {cell && (
            <button
              className="ak-link"
              title={advice}
              onClick={once(() => insertCells(agent.panel, [cell]))}
            >
              Add that cell
            </button>
          )}
        </p>
      )}
    </div>
  );
}
