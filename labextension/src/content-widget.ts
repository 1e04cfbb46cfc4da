import { ReactWidget } from '@jupyterlab/ui-components';
import type React from 'react';

/** Draws its `content` at each `update()`. */
export class ContentWidget extends ReactWidget {
  content: React.ReactElement | null = null;

  render(): React.ReactElement | null {
    return this.content;
  }
}
