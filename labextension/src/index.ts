import {
  ILabShell,
  ILayoutRestorer,
  JupyterFrontEnd,
  JupyterFrontEndPlugin,
} from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStateDB } from '@jupyterlab/statedb';

import { addCommands } from './commands';
import { Editors } from './editors';
import { Server } from './host/server';
import { NotebookAgent } from './notebook/agent';
import { acceptInserts } from './notebook/kernel';
import { offerFixes } from './notebook/fixes';
import { markPrompts } from './notebook/prompts';
import { place } from './placement';
import { Markdown } from './render/markdown';
import { untrustedRegistry } from './render/outputs';
import { drawTurnsInCells } from './render/pieces';
import { Sidebar } from './sidebar';
import { CommandId, Preferences } from './views/context';

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'agentkernel:plugin',
  description: "The agent's sidebar: its chat, review, timeline, state and sessions.",
  autoStart: true,
  requires: [
    INotebookTracker,
    IRenderMimeRegistry,
    IEditorLanguageRegistry,
    ISettingRegistry,
    IStateDB,
  ],
  optional: [ILayoutRestorer, ICommandPalette, ILabShell],
  activate,
};

async function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  rendermime: IRenderMimeRegistry,
  languages: IEditorLanguageRegistry,
  settingRegistry: ISettingRegistry,
  state: IStateDB,
  restorer: ILayoutRestorer | null,
  palette: ICommandPalette | null,
  labShell: ILabShell | null,
): Promise<void> {
  const settings = await settingRegistry.load(plugin.id);
  const preferences = () => settings.composite as unknown as Preferences;
  const server = new Server(app.serviceManager.serverSettings);
  const markdown = new Markdown(rendermime, languages);
  const outputs = untrustedRegistry(rendermime, markdown);

  const editors = new Editors(app);
  const lab = () => ({
    commands: app.commands,
    contents: app.serviceManager.contents,
    editors,
    markdown,
    outputs,
    preferences: preferences(),
  });

  const sidebar = new Sidebar(lab(), panel => new NotebookAgent(panel, server, state));
  settings.changed.connect(() => sidebar.setPreferences(preferences()));
  place(app, labShell, sidebar);
  restorer?.add(sidebar, sidebar.id);

  sidebar.follow(notebooks.currentWidget);
  notebooks.currentChanged.connect((_, panel) => sidebar.follow(panel));
  const equip = (panel: NotebookPanel) => {
    acceptInserts(panel);
    markPrompts(panel);
    offerFixes(panel, app.commands);
    drawTurnsInCells(panel, server, lab);
  };
  notebooks.forEach(equip);
  notebooks.widgetAdded.connect((_, panel) => equip(panel));

  addCommands(app, sidebar, notebooks);
  Object.values(CommandId)
    .filter(command => command !== CommandId.openFile && command !== CommandId.compare)
    .forEach(command => palette?.addItem({ command, category: 'Agent' }));
}

export default plugin;
