/** JupyterLab's output renderers, narrowed for outputs that the user's own code did not make. */

import {
  IRenderMime,
  IRenderMimeRegistry,
  RenderMimeRegistry,
  renderSVG,
} from '@jupyterlab/rendermime';
import { nullTranslator } from '@jupyterlab/translation';
import { Widget } from '@lumino/widgets';

import type { Markdown } from './markdown';

// Other renderers, such as Vega's, fetch whatever address an output names.
const SHOWN =
  /^(text\/(plain|html|latex)|image\/(?!svg).*|application\/(json|vnd\.jupyter\.std.*))$/;
const ADDRESSES = ['src', 'srcset', 'poster', 'background'];

export function untrustedRegistry(
  rendermime: IRenderMimeRegistry,
  markdown: Markdown,
): IRenderMimeRegistry {
  const registry = new RenderMimeRegistry({
    sanitizer: {
      sanitize: (html, options) => disarm(rendermime.sanitizer.sanitize(html, options)),
      // The search for links and paths is slow on long lines.
      getAutolink: () => false,
    },
    latexTypesetter: rendermime.latexTypesetter ?? undefined,
  });
  const add = (type: string, factory: IRenderMime.IRendererFactory) =>
    registry.addFactory({ ...factory, mimeTypes: [type] }, rendermime.getRank(type));

  for (const type of rendermime.mimeTypes.filter(each => SHOWN.test(each))) {
    add(type, rendermime.getFactory(type)!);
  }
  add(
    'text/markdown',
    drawing('jp-RenderedHTMLCommon ak-markdown', (host, text) => markdown.render(host, text)),
  );
  // It is drawn in an <img>, where an SVG runs no script and loads nothing.
  add(
    'image/svg+xml',
    drawing('jp-RenderedSVG', (host, source) =>
      renderSVG({ host, source, trusted: true, translator: nullTranslator }),
    ),
  );
  return registry;
}

/** Take from sanitized HTML what would still load something, run a command or pose as JupyterLab. */
function disarm(html: string): string {
  const template = document.createElement('template');
  template.innerHTML = html;
  for (const element of template.content.querySelectorAll('*')) {
    for (const { name, value } of [...element.attributes]) {
      const loads = ADDRESSES.includes(name) && !(name === 'src' && value.startsWith('data:'));
      const styleLoads = name === 'style' && /url|image|\\/i.test(value);
      const poses = name === 'class' && !value.split(' ').every(each => each.startsWith('ansi-'));
      if (loads || styleLoads || poses || name.startsWith('data-')) {
        element.removeAttribute(name);
      }
    }
  }
  return template.innerHTML;
}

function drawing(
  className: string,
  draw: (host: HTMLElement, source: string) => void | Promise<void>,
): IRenderMime.IRendererFactory {
  return {
    safe: true,
    mimeTypes: [],
    createRenderer: ({ mimeType }) => {
      const widget = new Widget();
      widget.node.className += ` ${className}`;
      const renderModel = async (model: IRenderMime.IMimeModel) =>
        draw(widget.node, model.data[mimeType] as string);
      return Object.assign(widget, { renderModel });
    },
  };
}
