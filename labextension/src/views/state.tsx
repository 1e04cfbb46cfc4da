/** What the session holds: variables, files, packages, typed state and memory. */

import { deleteIcon, downloadIcon, fileUploadIcon } from '@jupyterlab/ui-components';
import React from 'react';

import {
  applyFile,
  downloadFile,
  previewFile,
  pullVariable,
  removeUpload,
  showVariable,
  uploadFiles,
} from '../actions/workspace';
import { bytes } from '../format';
import { compareIcon, pullIcon, takeIcon } from '../icons';
import { isModule } from '../notebook/mentions';
import { isTable, showComparison } from './comparison';
import { SessionProps, useLab, useQuery } from './context';
import { FileButton, IconButton } from './controls';
import { Memory, TypedState } from './notes';
import { Row, Section } from './section';
import { Servers } from './servers';

export function State({ agent, session }: SessionProps) {
  const lab = useLab();
  const contents = useQuery(session, 'contents', {});
  const values = new Map(Object.entries(useQuery(session, 'glance', {}).value ?? {}));
  const uploads = new Map(Object.entries(contents.value?.uploads ?? {}));
  const disabled = agent.isBusy;
  return (
    <div className="ak-scroller">
      <Section
        title="Variables"
        query={contents}
        items={({ variables }) => sorted(variables).filter(([, is]) => !isModule(is))}
        empty="The agent's kernel has no variables."
        row={([name, description]) => (
          <Row
            key={name}
            name={name}
            value={values.get(name)}
            detail={description}
            onOpen={() => showVariable(session, name, lab)}
          >
            {isTable(description) && (
              <IconButton
                icon={compareIcon}
                label={`What changed in ${name}`}
                disabled={disabled}
                onClick={() => showComparison(agent, session, name, null)}
              />
            )}
            <IconButton
              icon={pullIcon}
              label={`Pull ${name} into the notebook`}
              disabled={disabled}
              onClick={() => pullVariable(agent, session, name)}
            />
          </Row>
        )}
      />
      <Section
        title="Modules"
        folded
        query={contents}
        items={({ variables }) => sorted(variables).filter(([, is]) => isModule(is))}
        empty="The agent has imported none."
        row={([name, description]) => <Row key={name} name={name} detail={description} />}
      />
      <Section
        title="Files"
        query={contents}
        items={({ files }) => sorted(files)}
        empty="Files that the agent writes stay here until you accept them."
        action={
          <FileButton
            icon={fileUploadIcon}
            label="Upload files"
            disabled={disabled}
            onPick={files => uploadFiles(agent, session, files)}
          />
        }
        row={([path, size]) => (
          <Row
            key={path}
            name={path}
            detail={bytes(size)}
            onOpen={() => previewFile(agent, session, path, lab)}
          >
            {uploads.has(path) && (
              <IconButton
                icon={deleteIcon}
                label={`Remove ${path}`}
                disabled={disabled}
                onClick={() => removeUpload(agent, session, uploads.get(path)!)}
              />
            )}
            <IconButton
              icon={downloadIcon}
              label={`Download ${path}`}
              onClick={() => downloadFile(agent, session, path)}
            />
            <IconButton
              icon={takeIcon}
              label={`Apply ${path} to the project`}
              disabled={disabled}
              onClick={() => applyFile(agent, session, path)}
            />
          </Row>
        )}
      />
      <Section
        title="Packages"
        query={contents}
        items={({ packages }) => sorted(packages)}
        empty="None beyond the notebook's own."
        row={([name, version]) => <Row key={name} name={name} detail={version} />}
      />
      <Servers agent={agent} session={session} />
      <TypedState agent={agent} session={session} />
      <Memory agent={agent} session={session} />
    </div>
  );
}

function sorted<T>(record: Record<string, T>): [string, T][] {
  return Object.entries(record).sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
}
