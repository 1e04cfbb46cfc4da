import React, { Fragment, useLayoutEffect, useState } from 'react';

import { clipped } from '../format';
import type { NotebookAgent } from '../notebook/agent';
import type { Outbox } from '../notebook/outbox';
import { Composer } from './composer';
import { Activity, Banner, Empty, TextButton } from './controls';
import { ExplorationView } from './exploration';
import { ModelForm } from './model';
import { Prompt } from './prompt';
import { ReadingPlace, useReadingPlace } from './scrolling';
import { TurnView } from './turn';

const places = new WeakMap<object, ReadingPlace>();

export function Chat({ agent }: { agent: NotebookAgent }) {
  return (
    <>
      <Conversation key={agent.session?.id} agent={agent} />
      {agent.choosesModel && agent.session?.overview && (
        <ModelForm agent={agent} overview={agent.session.overview} />
      )}
      <Composer agent={agent} />
    </>
  );
}

function Conversation({ agent }: { agent: NotebookAgent }) {
  const { session } = agent;
  const { pending, held, replacing = Infinity } = agent.outbox;
  const finished = session?.turns.filter(turn => turn.number < replacing) ?? [];
  const turns = session?.running ? [...finished, session.running] : finished;
  const [place] = useState(() => {
    const known = places.get(session ?? agent) ?? { followsEnd: true };
    places.set(session ?? agent, known);
    return known;
  });
  const { scroller, content, isAway, toEnd } = useReadingPlace(place);
  useLayoutEffect(() => {
    agent.endWanted.connect(toEnd);
    return () => void agent.endWanted.disconnect(toEnd);
  }, [agent, toEnd]);
  const isLoading = session && !session.position && !session.outage;
  const explorationsAfter = (turn: number) =>
    session?.explorations
      .filter(each => each.turn === turn)
      .map(each => (
        <ExplorationView key={each.number} {...{ agent, session }} exploration={each} />
      ));
  return (
    <div className="ak-scroller" ref={scroller} tabIndex={0} role="group" aria-label="Conversation">
      <div className="ak-conversation" ref={content}>
        {session?.hasEarlier && (
          <TextButton
            label="Show earlier turns"
            onClick={() => agent.attempt(null, () => session.loadEarlier())}
          />
        )}
        {session && !session.hasEarlier && explorationsAfter(0)}
        {session &&
          turns.map(turn => (
            <Fragment key={turn.number}>
              <TurnView
                agent={agent}
                session={session}
                turn={turn}
                replacedBy={turns.find(each => each.replaces.includes(turn.number))?.number}
              />
              {explorationsAfter(turn.number)}
            </Fragment>
          ))}
        {pending && (
          <div className="ak-turn">
            <Prompt text={pending} />
            {held ? <Held held={held} /> : <Activity label="Starting" />}
          </div>
        )}
        <Unsent agent={agent} />
        {!turns.length &&
          !session?.explorations.length &&
          !pending &&
          (isLoading ? (
            <Activity label="Loading" />
          ) : (
            <Empty title="Ask about this notebook">
              The agent sees your cells and variables, and works in a kernel of its own. You can
              undo or fork any turn. A cell that starts with <code>%%agent</code> talks to it too.
            </Empty>
          ))}
      </div>
      {isAway && (
        <div className="ak-jump">
          <TextButton
            primary={session?.awaitsApproval}
            label={session?.awaitsApproval ? 'A step waits for approval ↓' : 'Latest ↓'}
            onClick={toEnd}
          />
        </div>
      )}
      <div className="ak-announcer" role="status">
        {session?.awaitsApproval
          ? 'A step is waiting for your approval.'
          : !session?.running && clipped(turns.at(-1)?.text ?? '')}
      </div>
    </div>
  );
}

function Held({ held }: { held: NonNullable<Outbox['held']> }) {
  return (
    <Banner level="warning">
      <div className="ak-held">
        <p>{held.reason} Your prompt waits for them.</p>
        <div className="ak-buttons">
          <TextButton label="Send with the server's settings" onClick={() => held.choose('send')} />
          <TextButton label="Cancel" onClick={() => held.choose('cancel')} />
        </div>
      </div>
    </Banner>
  );
}

function Unsent({ agent }: { agent: NotebookAgent }) {
  const { outbox } = agent;
  return (
    <>
      {outbox.unheard.map((text, at) => (
        <div key={at} className="ak-unsent">
          <Prompt text={text} />
          <p>The agent reads this before it goes on.</p>
        </div>
      ))}
      {outbox.queue.map((draft, at) => (
        <div key={at} className="ak-unsent">
          <Prompt text={draft.text} />
          <p>
            Queued for the next turn.
            <button className="ak-link" onClick={() => outbox.takeBack([draft])}>
              Take back
            </button>
          </p>
        </div>
      ))}
    </>
  );
}
