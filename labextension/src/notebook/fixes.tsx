import type { Cell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { CommandRegistry } from '@lumino/commands';
import React from 'react';

import { CommandId } from '../views/context';
import { TextButton } from '../views/controls';
import { Insets } from './insets';
import { errorOf } from './cells';
import { isAgentCell } from './prompts';
import { watchCells } from './watching';

/** Give each cell that failed a button that asks the agent to fix it. */
export function offerFixes(panel: NotebookPanel, commands: CommandRegistry): void {
  const insets = new Insets('end');
  const hasFailed = ({ model }: Cell) =>
    ![undefined, 'KeyboardInterrupt'].includes(errorOf(model)?.ename) && !isAgentCell(model);
  const button = (cell: Cell) => (
    <div className="ak-cell ak-fix">
      <TextButton
        label="Fix"
        title="Ask the agent to try a fix on a copy of your data, and to propose it here"
        onClick={() => {
          panel.content.activeCellIndex = panel.content.widgets.indexOf(cell);
          return commands.execute(CommandId.fixCell);
        }}
      />
    </div>
  );
  watchCells(panel, () => {
    const failed = panel.content.widgets.filter(hasFailed);
    insets.show(new Map(failed.map(cell => [cell, button(cell)])));
  });
}
