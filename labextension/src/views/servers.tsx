/** The MCP servers whose tools the model gets, and the user's answer to a project's own. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import React from 'react';

import { counted } from '../format';
import type { McpFile, McpServer } from '../protocol';
import type { SessionProps } from './context';
import { Banner, TextButton } from './controls';
import { Section } from './section';

const STATES = {
  unagreed: 'Not used: you have not agreed to .mcp.json',
  stopped: 'Starts with the next prompt',
  starting: 'Starting',
  failed: 'Failed',
};

export function Servers(props: SessionProps) {
  const { mcp_servers: servers = [], mcp_file: file } = props.session.overview ?? {};
  if (!servers.length && !file) {
    return null;
  }
  return (
    <Section
      title="MCP servers"
      query={{ value: servers }}
      items={all => all}
      empty={file?.problems.join(' ')}
      action={file && <TextButton label=".mcp.json…" onClick={() => decide(props, file)} />}
      row={server => (
        <li key={server.name} className="ak-row">
          <div className="ak-rowMain" title={`${server.target}\n${server.tools.join(', ')}`}>
            <code className="ak-name">{server.name}</code>
            <span className="ak-detail">{stateOf(server)}</span>
            {server.problems.map(problem => (
              <p key={problem} className="ak-notice">
                {problem}
              </p>
            ))}
          </div>
        </li>
      )}
    />
  );
}

export function ServersQuestion(props: SessionProps) {
  const { mcp_servers: servers = [], mcp_file: file } = props.session.overview ?? {};
  const waits = file?.agreement === 'waiting' && servers.some(each => each.state === 'unagreed');
  return waits ? (
    <Banner level="info">
      <p>
        {file.has_changed
          ? "This project's MCP servers have changed since you agreed."
          : 'This project offers MCP servers.'}{' '}
        They are not used until you agree.
      </p>
      <TextButton label="See them" onClick={() => decide(props, file)} />
    </Banner>
  ) : null;
}

function stateOf({ state, tools, allowed }: McpServer): string {
  return state === 'ready'
    ? `Ready, with ${counted(tools.length, 'tool')}, ${allowed.length} allowed unasked`
    : STATES[state];
}

async function decide({ agent, session }: SessionProps, file: McpFile): Promise<void> {
  const body = (
    <div className="ak-cell ak-comparison">
      <p>These run as you, outside the sandbox, and undo cannot take back what they do.</p>
      <pre className="ak-code">{file.text}</pre>
      {file.variables.length > 0 && <p>They are given your {file.variables.join(', ')}.</p>}
      <p className="ak-changes">{[file.path, ...file.problems].join(' · ')}</p>
    </div>
  );
  const answers = [
    Dialog.okButton({ label: 'Do not use' }),
    Dialog.warnButton({ label: 'Use them' }),
  ];
  const buttons = [Dialog.cancelButton(), ...answers];
  const title = "Use this project's MCP servers?";
  const { button } = await showDialog({ title, body, buttons, defaultButton: 0 });
  if (button.accept) {
    const answer = { digest: file.digest, agree: button.displayType === 'warn' };
    await agent.attempt(null, () =>
      session.request('agree-to-servers', answer).finally(() => session.survey()),
    );
  }
}
