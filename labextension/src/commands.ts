import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { INotebookTracker } from '@jupyterlab/notebook';
import { addIcon, LabIcon, redoIcon, stopIcon, undoIcon } from '@jupyterlab/ui-components';

import { exportSession } from './actions/export';
import { createSession, fork, redo, undo } from './actions/sessions';
import { openFile } from './actions/workspace';
import type { LiveSession } from './host/session';
import { agentIcon, exploreIcon, exportIcon, forkIcon } from './icons';
import type { NotebookAgent } from './notebook/agent';
import { errorOf } from './notebook/cells';
import type { Sidebar } from './sidebar';
import { showComparison } from './views/comparison';
import { CommandId } from './views/context';
import type { Tab } from './views/panel';

const WHY = 'Why does this fail, and how do I fix it?';
const EXPLAIN = 'Explain this cell.';
const FIX = 'Fix this cell. Try the fix on a copy of my data first, then propose it as an edit.';

export function addCommands(app: JupyterFrontEnd, sidebar: Sidebar, notebooks: INotebookTracker) {
  const { commands } = app;
  const reveal = (tab: Tab = 'Chat') => {
    app.shell.activateById(sidebar.id);
    sidebar.showTab(tab);
  };

  commands.addCommand(CommandId.show, { label: 'Show Agent', execute: () => reveal() });
  commands.addCommand(CommandId.review, {
    label: "Review the Agent's Changes",
    execute: async ({ session }) => {
      reveal('Changes');
      if (typeof session === 'string') {
        await sidebar.agent?.open(session);
      }
    },
  });
  commands.addCommand(CommandId.compare, {
    execute: async ({ session, name, turn }) => {
      const { agent } = sidebar;
      const chosen = typeof session === 'string' ? await agent?.open(session) : agent?.session;
      if (agent && chosen && typeof name === 'string') {
        await showComparison(agent, chosen, name, typeof turn === 'number' ? turn : null);
      }
    },
  });
  commands.addCommand(CommandId.openFile, {
    execute: async ({ session, path }) => {
      const { agent, lab } = sidebar;
      if (agent && typeof session === 'string' && typeof path === 'string') {
        await openFile(agent, await agent.open(session), path, lab);
      }
    },
  });

  const cellFailed = () => !!notebooks.activeCell && !!errorOf(notebooks.activeCell.model);
  commands.addCommand(CommandId.askAboutCell, {
    label: args =>
      args.toolbar ? '' : `Ask the Agent About This ${cellFailed() ? 'Error' : 'Cell'}`,
    caption: 'Ask the agent about this cell',
    icon: agentIcon,
    isEnabled: () => !!notebooks.activeCell,
    execute: () => {
      const { agent } = sidebar;
      const cell = agent?.panel.content.activeCell;
      if (agent && cell) {
        const { draft } = agent;
        const isTyped = ![WHY, EXPLAIN, ''].includes(draft.text);
        const suggestion = cellFailed() ? WHY : EXPLAIN;
        const cells = [...new Set([...(isTyped ? draft.cells : []), cell.model])];
        agent.write({ ...draft, cells, text: isTyped ? draft.text : suggestion });
        reveal();
      }
    },
  });

  commands.addCommand(CommandId.fixCell, {
    label: 'Fix This Cell with the Agent',
    isEnabled: cellFailed,
    execute: async args => {
      await commands.execute(CommandId.askAboutCell, args);
      const { agent } = sidebar;
      // A prompt that the user was typing is theirs to send.
      if (agent?.draft.text === WHY) {
        agent.write({ ...agent.draft, text: FIX });
        await agent.outbox.send(true);
      }
    },
  });

  commands.addCommand(CommandId.create, {
    label: 'New Agent Session…',
    caption: 'New session',
    icon: addIcon,
    isEnabled: () => !!sidebar.agent?.sessions,
    execute: () => sidebar.agent && createSession(sidebar.agent),
  });

  commands.addCommand(CommandId.explore, {
    label: 'Try Several Approaches with the Agent',
    caption: 'Try several approaches at once',
    icon: exploreIcon,
    isEnabled: () => !!sidebar.agent?.sessions,
    execute: () => {
      sidebar.agent?.write({ ...sidebar.agent.draft, explores: true });
      reveal();
    },
  });

  const addSessionCommand = (
    id: string,
    [label, caption, icon]: [string, string, LabIcon],
    applies: (agent: NotebookAgent, session: LiveSession) => boolean,
    execute: (agent: NotebookAgent, session: LiveSession) => Promise<unknown>,
  ) =>
    commands.addCommand(id, {
      label,
      caption,
      icon,
      isEnabled: () => !!sidebar.agent?.session && applies(sidebar.agent, sidebar.agent.session),
      execute: () => sidebar.agent?.session && execute(sidebar.agent, sidebar.agent.session),
    });
  const hasTurns = (agent: NotebookAgent, session: LiveSession) =>
    !agent.isBusy && !!session.position?.turn;

  addSessionCommand(
    CommandId.undo,
    ["Undo the Agent's Last Turn", 'Undo the last turn', undoIcon],
    hasTurns,
    undo,
  );
  addSessionCommand(
    CommandId.redo,
    ["Redo the Agent's Turn", 'Redo the turn', redoIcon],
    (agent, session) => !agent.isBusy && !!session.position?.can_redo,
    redo,
  );
  addSessionCommand(
    CommandId.fork,
    ['Fork Agent Session…', 'Fork the session', forkIcon],
    hasTurns,
    fork,
  );
  addSessionCommand(
    CommandId.export,
    ['Export Agent Session…', 'Export as a notebook', exportIcon],
    hasTurns,
    (agent, session) => exportSession(agent, session, sidebar.lab),
  );
  addSessionCommand(
    CommandId.stop,
    ['Stop the Agent', 'Stop', stopIcon],
    (_, session) => !!(session.running ?? session.info.operation),
    (agent, session) =>
      agent.attempt(null, () =>
        session.request('interrupt', { operation: session.info.operation }),
      ),
  );
}
