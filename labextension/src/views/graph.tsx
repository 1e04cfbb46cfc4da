/** The tree of turns, drawn in lanes: newest at the top, the current branch in the first lane. */

import React from 'react';

import type { Node } from '../protocol';

const LANE_PIXELS = 12;
const MOST_PIXELS = 72;
const DOT_Y = 14;

/** One turn's slice of the drawing. */
export interface Slice {
  lane: number;
  /** The lanes that come from above and end at this turn: those of its children. */
  joining: number[];
  passing: number[];
}

/** `nodes` are newest first, so each comes before its parent. */
export function layOut(nodes: Node[]): { slices: Slice[]; lanes: number } {
  // The turn that each lane leads down to. The first lane is kept for the current branch.
  const bound: (number | null)[] = [null];
  const slices = nodes.map(node => {
    const used = bound.flatMap((target, lane) => (target === null ? [] : [lane]));
    const joining = used.filter(lane => bound[lane] === node.number);
    const free = bound.indexOf(null, 1);
    const lane = node.on_branch ? 0 : (joining[0] ?? (free < 0 ? bound.length : free));
    joining.forEach(each => (bound[each] = null));
    bound[lane] = node.parent;
    return { lane, joining, passing: used.filter(each => !joining.includes(each)) };
  });
  return { slices, lanes: bound.length };
}

export function GraphSlice({
  slice,
  lanes,
  isRoot,
}: {
  slice: Slice;
  lanes: number;
  isRoot: boolean;
}) {
  const spacing = Math.min(LANE_PIXELS, MOST_PIXELS / lanes);
  const x = (lane: number) => LANE_PIXELS / 2 + lane * spacing;
  const tone = (lane: number) => (lane ? 'ak-mod-aside' : undefined);
  const here = x(slice.lane);
  return (
    <span className="ak-graph" style={{ width: x(lanes - 1) + LANE_PIXELS / 2 }} aria-hidden>
      <svg>
        {slice.passing.map(lane => (
          <line key={lane} className={tone(lane)} x1={x(lane)} x2={x(lane)} y2="100%" />
        ))}
        {slice.joining.map(lane => (
          <path
            key={lane}
            className={tone(lane)}
            d={`M${x(lane)} 0Q${x(lane)} ${DOT_Y} ${here} ${DOT_Y}`}
          />
        ))}
        {!isRoot && <line className={tone(slice.lane)} x1={here} x2={here} y1={DOT_Y} y2="100%" />}
        <circle className={tone(slice.lane)} cx={here} cy={DOT_Y} r={4} />
      </svg>
    </span>
  );
}
