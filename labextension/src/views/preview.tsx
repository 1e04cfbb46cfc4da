import { PathExt } from '@jupyterlab/coreutils';
import React from 'react';

import { bytes } from '../format';
import type { FilePart } from '../protocol';
import { Code, MarkdownText } from './rendered';

const IMAGE_TYPES = new Map([
  ['gif', 'image/gif'],
  ['jpeg', 'image/jpeg'],
  ['jpg', 'image/jpeg'],
  ['png', 'image/png'],
  ['svg', 'image/svg+xml'],
  ['webp', 'image/webp'],
]);
const IMAGE_LIMIT = 16 * 2 ** 20;
const TEXT_LIMIT = 50_000;

/** How many of a file's bytes a preview needs. */
export function previewLimit(path: string): number {
  return IMAGE_TYPES.has(extensionOf(path)) ? IMAGE_LIMIT : TEXT_LIMIT;
}

export function FilePreview({ path, part }: { path: string; part: FilePart }) {
  const extension = extensionOf(path);
  const imageType = IMAGE_TYPES.get(extension);
  const isWhole = part.size <= previewLimit(path);
  if (imageType && isWhole) {
    return <img className="ak-preview" alt={path} src={`data:${imageType};base64,${part.data}`} />;
  }
  const binary = atob(part.data);
  if (imageType || binary.includes('\0')) {
    return <p>There is no preview of this file ({bytes(part.size)}).</p>;
  }
  const text = new TextDecoder().decode(Uint8Array.from(binary, byte => byte.charCodeAt(0)));
  return (
    <div className="ak-preview">
      {extension === 'md' ? (
        <MarkdownText text={text} />
      ) : (
        <Code code={text} language={extension} />
      )}
      {!isWhole && (
        <p className="ak-hint">
          The first {bytes(TEXT_LIMIT)} of {bytes(part.size)}.
        </p>
      )}
    </div>
  );
}

function extensionOf(path: string): string {
  return PathExt.extname(path).slice(1).toLowerCase();
}
