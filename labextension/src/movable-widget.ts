import { ReactWidget } from '@jupyterlab/ui-components';
import { Panel } from '@lumino/widgets';
import type React from 'react';

/**
 * Like a ReactWidget, for what can leave the page and come back.
 *
 * A ReactWidget then starts a second React root on its node. If the first still had a render
 * waiting, that empties the node for good. So here each root gets a node of its own.
 */
export abstract class MovableWidget extends Panel {
  private root = this.addRoot();

  abstract render(): React.ReactElement | null;

  protected override onUpdateRequest(): void {
    this.root.update();
  }

  protected override onAfterDetach(): void {
    this.root.dispose();
    this.root = this.addRoot();
  }

  private addRoot(): Root {
    const root = new Root(() => this.render());
    root.node.style.display = 'contents';
    this.addWidget(root);
    return root;
  }
}

class Root extends ReactWidget {
  constructor(protected readonly render: () => React.ReactElement | null) {
    super();
  }
}
