import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { Contents } from '@jupyterlab/services';
import type { CommandRegistry } from '@lumino/commands';
import { createContext, useContext, useEffect, useState } from 'react';

import type { Editors } from '../editors';
import type { Method, Params, Result } from '../host/channel';
import { messageOf } from '../host/errors';
import type { LiveSession } from '../host/session';
import type { NotebookAgent } from '../notebook/agent';
import type { Markdown } from '../render/markdown';

export const CommandId = {
  show: 'agentkernel:show',
  review: 'agentkernel:review',
  compare: 'agentkernel:compare',
  openFile: 'agentkernel:open-file',
  askAboutCell: 'agentkernel:ask-about-cell',
  fixCell: 'agentkernel:fix-cell',
  create: 'agentkernel:new-session',
  undo: 'agentkernel:undo',
  redo: 'agentkernel:redo',
  fork: 'agentkernel:fork',
  explore: 'agentkernel:explore',
  export: 'agentkernel:export',
  move: 'agentkernel:move',
  stop: 'agentkernel:stop',
} as const;

/** The settings of schema/plugin.json. */
export interface Preferences {
  sendWithShiftEnter: boolean;
  expandCode: boolean;
  showReasoning: boolean;
}

/** What views need of the application. */
export interface Lab {
  commands: CommandRegistry;
  contents: Contents.IManager;
  editors: Editors;
  markdown: Markdown;
  outputs: IRenderMimeRegistry;
  preferences: Preferences;
}

export interface SessionProps {
  agent: NotebookAgent;
  session: LiveSession;
}

/** What a turn is shown by: the sidebar, or a cell. */
export interface Actor extends Pick<NotebookAgent, 'panel' | 'attempt'> {
  cellId?: string;
}

export const LabContext = createContext<Lab | null>(null);

export function useLab(): Lab {
  return useContext(LabContext)!;
}

export interface Query<T> {
  value?: T;
  error?: string;
}

/** A command's result, asked for again whenever the session changes. The last one shows meanwhile. */
export function useQuery<M extends Method>(
  session: LiveSession,
  method: M,
  params: Params<M>,
): Query<Result<M>> {
  const [query, setQuery] = useState<Query<Result<M>>>({});
  const encoded = JSON.stringify(params);
  useEffect(() => {
    let isLatest = true;
    session.request(method, JSON.parse(encoded) as Params<M>).then(
      value => isLatest && setQuery({ value }),
      (error: unknown) => isLatest && setQuery({ error: messageOf(error) }),
    );
    return () => {
      isLatest = false;
    };
  }, [session, session.revision, method, encoded]);
  return query;
}
