import type React from 'react';

import { MovableWidget } from './movable-widget';

/** Draws its `content` at each `update()`. */
export class ContentWidget extends MovableWidget {
  content: React.ReactElement | null = null;

  render(): React.ReactElement | null {
    return this.content;
  }
}
