import type { ILabShell, JupyterFrontEnd } from '@jupyterlab/application';

import { mainAreaIcon, sideIcon } from './icons';
import type { Sidebar } from './sidebar';
import { CommandId } from './views/context';

/**
 * Put the panel at the side. In JupyterLab it can move beside the notebook, and back.
 * After a reload, JupyterLab's layout restorer takes it to where it was.
 */
export function place(app: JupyterFrontEnd, labShell: ILabShell | null, sidebar: Sidebar): void {
  const putAtSide = () => app.shell.add(sidebar, 'right', { rank: 50 });
  putAtSide();
  sidebar.closed.connect(putAtSide);
  app.commands.addCommand(CommandId.move, {
    label: () => `Move the Agent to the ${sidebar.isInMainArea ? 'Side' : 'Main Area'}`,
    caption: () => `Move to the ${sidebar.isInMainArea ? 'side' : 'main area'}`,
    icon: () => (sidebar.isInMainArea ? sideIcon : mainAreaIcon),
    isEnabled: () => !!labShell,
    isVisible: () => !!labShell,
    execute: () => {
      if (sidebar.isInMainArea) {
        sidebar.close();
      } else {
        labShell?.add(sidebar, 'main', { mode: 'split-right' });
      }
      return app.commands.execute(CommandId.show);
    },
  });
}
