/** What the user does with the approaches of an exploration. */

import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import { confirm } from './dialogs';

export function keepFork(agent: NotebookAgent, session: LiveSession, name: string) {
  agent.endWanted.emit();
  return agent.attempt(null, () => session.request('keep', { name }));
}

export function openFork(agent: NotebookAgent, name: string) {
  return agent.attempt(null, () => agent.open(name));
}

export async function dropForks(agent: NotebookAgent, session: LiveSession, names: string[]) {
  const warning = 'Each goes for good. The comparison stays, and so does what you have kept.';
  if (await confirm(`Drop ${names.join(', ')}?`, warning, 'Drop')) {
    await agent.attempt('Dropping', async () => {
      await agent.refresh();
      for (const { id } of agent.sessions?.filter(each => names.includes(each.name)) ?? []) {
        await agent.command(id, 'delete', {});
      }
      await session.loadExplorations();
    });
  }
}
