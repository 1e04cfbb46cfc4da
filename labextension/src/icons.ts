import { LabIcon } from '@jupyterlab/ui-components';

/** JupyterLab's themes colour `jp-icon3` through the `stroke` attribute. */
function outline(name: string, shapes: string): LabIcon {
  const pen = 'stroke="#616161" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"';
  return new LabIcon({
    name: `agentkernel:${name}`,
    svgstr:
      '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24" fill="none">' +
      `<g class="jp-icon3" ${pen}>${shapes}</g></svg>`,
  });
}

export const agentIcon = outline(
  'agent',
  '<path d="M5 3h14a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H9l-6 4V5a2 2 0 0 1 2-2z"/>' +
    '<path d="M7.5 7.5l3 3-3 3M13 13.5h3.5"/>',
);
export const forkIcon = outline(
  'fork',
  '<circle cx="7" cy="5" r="2"/><circle cx="7" cy="19" r="2"/><circle cx="17" cy="7" r="2"/>' +
    '<path d="M7 7v10M17 9c0 5-10 2-10 8"/>',
);
export const goToIcon = outline(
  'go-to',
  '<path d="M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4.5l3 1.5"/>',
);
export const exportIcon = outline('export', '<path d="M12 15V4M8 8l4-4 4 4M5 13v7h14v-7"/>');
export const takeIcon = outline('take', '<path d="M15 12H4M8 8l-4 4 4 4M13 5h7v14h-7"/>');
export const pauseIcon = outline('pause', '<path stroke-width="3" d="M8.5 6v12M15.5 6v12"/>');
export const sendIcon = outline('send', '<path stroke-width="2.5" d="M12 19V5M6 11l6-6 6 6"/>');
export const widenIcon = outline('widen', '<path d="M14 5h5v5M19 5l-6 6M10 19H5v-5M5 19l6-6"/>');
export const attachIcon = outline(
  'attach',
  '<path d="M17 7v9a5 5 0 0 1-10 0V6.5a3.25 3.25 0 0 1 6.5 0V15a1.5 1.5 0 0 1-3 0V8"/>',
);
export const queueIcon = outline('queue', '<path d="M4 6h14M4 11h14M4 16h7M18 15v6M15 18h6"/>');
export const pullIcon = outline('pull', '<path d="M8 4H4v16h4M16 4h4v16h-4M12 7v9M9 13l3 3 3-3"/>');
export const mainAreaIcon = outline('main-area', '<path d="M3 4h18v16H3zM16 4v16M11 9l-3 3 3 3"/>');
export const sideIcon = outline('side', '<path d="M3 4h18v16H3zM16 4v16M8 9l3 3-3 3"/>');
export const exploreIcon = outline('explore', '<path d="M12 21V4M12 15L5 9V4M12 15l7-6V4"/>');
export const compareIcon = outline('compare', '<path d="M4 8h14l-3-3M20 16H6l3 3"/>');
