openapi: 3.1.0
info:
  title: agentkernel
  version: "1"
  description: >-
    Routes under `{base_url}agentkernel/` of a Jupyter server. They use the server's own
    authentication, and its authorizer with the resource `agentkernel`. Each POST to a session, and the
    channel, need the action `execute`. A body may have 16 MiB.
servers:
  - url: /agentkernel
security:
  - token: []
paths:
  /openapi.yaml:
    get:
      summary: This file
      responses:
        "200": { description: The description of the routes }
  /sessions:
    get:
      summary: List a notebook's sessions, oldest first
      parameters:
        - name: notebook
          in: query
          required: true
          description: The notebook's path from the server's root.
          schema: { type: string }
        - name: orphans
          in: query
          description: List instead those of the notebooks that are gone from its folder.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: The sessions
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Session" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Create a session, or find it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [notebook]
              properties:
                notebook: { type: string }
                name: { type: string, default: default }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: Describe a session, with the approval request that is `pending`
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      summary: Rename a session. Its id stays.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      summary: Remove a session and all that it stored
      responses:
        "204": { description: It is gone }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/messages:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The conversation, in the JSON of the Messages API
      responses:
        "200":
          description: The status and the messages
          content:
            application/json:
              schema:
                type: object
                required: [status, messages]
                properties:
                  status: { $ref: "#/components/schemas/Status" }
                  messages: { type: array, items: { type: object } }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/turns:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The finished turns of the current branch
      responses:
        "200":
          description: The turns, oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Turn" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Take a turn. It goes on if the caller disconnects.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                prompt: { type: string, description: A prompt for the model. }
                code: { type: string, description: Or code to run with no model. }
                attachments:
                  type: array
                  items:
                    type: object
                    required: [name, data]
                    properties:
                      name: { type: string }
                      data: { type: string, contentEncoding: base64 }
                wait: { type: boolean, description: Queue behind a running turn. }
                approves:
                  type: boolean
                  description: >-
                    The caller will poll the session for `pending`, and answer. A caller that
                    takes the event stream is always expected to answer.
      responses:
        "200":
          description: >-
            The finished turn, whatever its status. With `Accept: text/event-stream`, its events
            as they happen, each named by its `type`. The last is `finish`, which holds the turn.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Turn" }
            text/event-stream:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/steer:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Add to the running prompt, before the model's next request
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                text: { type: string }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/timeline:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: Every turn of every branch
      responses:
        "200":
          description: The turns, oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Node" } }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/contents:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The variables, files and packages of the last checkpoint
      responses:
        "200":
          description: Descriptions, sizes in bytes, and versions
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Contents" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/diff:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: old, in: query, schema: { type: integer } }
      - { name: new, in: query, schema: { type: integer } }
      - { name: old_session, in: query, schema: { type: string }, description: In place of `old`. }
      - { name: new_session, in: query, schema: { type: string }, description: In place of `new`. }
    get:
      summary: What changed from turn `old` to turn `new`. By default, what the current turn changed.
      responses:
        "200":
          description: The changes
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Diff" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/compare:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: How a frame, a series or an array differs. It starts a kernel, and changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
                old: { type: [integer, string], description: A turn or a session's name. }
                new: { type: [integer, string], description: By default the present. }
                key: { type: array, items: { type: string }, description: Columns to match by. }
      responses:
        "200":
          description: The comparison
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Comparison" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/review:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The agent's changes that wait for the user
      responses:
        "200":
          description: The changes, each with its diff
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Review" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/accept:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Write the agent's changes into the project, all of them or none
      requestBody: { $ref: "#/components/requestBodies/Paths" }
      responses:
        "200": { $ref: "#/components/responses/Paths" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/reject:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Give the agent the project's versions again
      requestBody: { $ref: "#/components/requestBodies/Paths" }
      responses:
        "200":
          description: The turn, which can be undone
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Turn" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/revert:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Take the last accept back out of the project
      responses:
        "200": { $ref: "#/components/responses/Paths" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/fork:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Start another session from this one, and describe the new one
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
                at: { type: integer, description: A turn. By default the present. }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/export:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Write the session as a notebook, under the server's root
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: { type: string, description: From the folder of the session's notebook. }
                at: { type: integer }
                clean: { type: boolean }
                state: { type: boolean }
                overwrite: { type: boolean }
      responses:
        "200":
          description: What was written
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Export" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/explorations:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The explorations of the current branch, with the one that is running
      responses:
        "200":
          description: The explorations, oldest first
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Exploration" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Run prompts at once, each in a new fork. It goes on if the caller disconnects.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [approaches]
              properties:
                approaches:
                  type: object
                  additionalProperties: { type: string }
                  description: A prompt for each fork's name.
                approves: { type: boolean, description: The caller will answer `pending`. }
      responses:
        "200":
          description: How each approach ended
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Exploration" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/keep:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Become as a fork is, in a turn that can be undone
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [name], properties: { name: { type: string } } }
      responses:
        "200":
          description: The turn
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Turn" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/servers:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The MCP servers, and the project's `.mcp.json`
      responses:
        "200": { $ref: "#/components/responses/Servers" }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Agree to the project's `.mcp.json`, or decline it. A stale digest is a 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [digest]
              properties:
                digest: { type: string, description: That of the `file` that the user read. }
                agree: { type: boolean, default: true }
      responses:
        "200": { $ref: "#/components/responses/Servers" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/verify:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: Check the stored data against its checksums
      responses:
        "200":
          description: A sentence for each problem
          content:
            application/json:
              schema:
                type: object
                properties: { problems: { type: array, items: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/gc:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Give up the oldest checkpoints past `history_limit`, and compress the older ones left
      responses:
        "200":
          description: The bytes that were freed
          content:
            application/json:
              schema: { type: object, properties: { freed: { type: integer } } }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/{action}:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: action
        in: path
        required: true
        schema: { enum: [interrupt, undo, redo, checkout, pause, restore, ask-again] }
    post:
      summary: Act on a session. `notices` names what a move could not bring back.
      parameters:
        - name: operation
          in: query
          description: "For `interrupt`: the one operation to stop, if it still runs."
          schema: { type: string }
        - name: approach
          in: query
          description: "For `interrupt`: the one approach of an exploration to stop."
          schema: { type: string }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                turn: { type: integer, description: "For `checkout`, which needs it. 0 is the start." }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/approvals/{call_id}:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: call_id, in: path, required: true, schema: { type: string } }
    post:
      summary: Answer an approval request
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [decision]
              properties:
                decision: { enum: [allow, always, deny] }
                reason: { type: string, description: What the model is told of a denial. }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/attach-kernel:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Offer the variables, Python and keys of the notebook's kernel, which may lack agentkernel
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/pull:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      summary: Copy one of the agent's variables into the notebook's kernel
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: { type: string }
                trust: { type: boolean, description: "Load a pickle, which can run any code there." }
                overwrite: { type: boolean }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/file:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: path, in: query, required: true, schema: { type: string } }
    get:
      summary: Download a workspace file, as the last checkpoint holds it
      responses:
        "200":
          description: The file
          content:
            application/octet-stream: {}
        default: { $ref: "#/components/responses/Error" }
  /sessions/{id}/channel:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      summary: The sidebar's websocket. Its messages may change between releases.
      responses:
        "101": { description: The websocket is open }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    token:
      type: apiKey
      in: header
      name: Authorization
      description: "`token` and the server's token, or whatever else the server accepts."
  parameters:
    id: { name: id, in: path, required: true, schema: { type: string } }
  requestBodies:
    Paths:
      content:
        application/json:
          schema:
            type: object
            properties:
              paths:
                type: array
                items: { type: string }
                description: Files, folders or patterns from the project's top, or cell ids. By default all.
  responses:
    Servers:
      description: The servers
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Servers" }
    Paths:
      description: What changed in the project
      content:
        application/json:
          schema:
            type: object
            required: [paths]
            properties: { paths: { type: array, items: { type: string } } }
    Session:
      description: The session
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Session" }
    Error:
      description: >-
        400 INVALID_INPUT; 403 from the server, or TRUST_REQUIRED; 404 NOT_FOUND or
        SESSION_NOT_FOUND; 409 SESSION_BUSY, SESSION_LOCKED, OPERATION_INTERRUPTED, CONFLICT or
        ALREADY_EXISTS; 410 SESSION_EXPIRED; 413 LIMIT_EXCEEDED; 507 STORAGE_ERROR;
        500 for any other code.
      content:
        application/json:
          schema:
            type: object
            required: [message]
            properties:
              code: { type: string }
              message: { type: string }
  schemas:
    Status: { enum: [active, paused, expired] }
    Session:
      type: object
      required: [id, name, notebook, status, busy, created, updated]
      properties:
        id: { type: string }
        name: { type: string }
        notebook: { type: string }
        folder: { type: string }
        status: { $ref: "#/components/schemas/Status" }
        busy: { type: boolean, description: Whether a turn is running. }
        operation:
          type: [string, "null"]
          description: The id of the turn, or of the other long operation, that is at work.
        always_allowed: { type: boolean, description: Whether someone has answered "always". }
        created: { type: number, description: Seconds since the epoch. }
        updated: { type: number }
        size: { type: [integer, "null"], description: Bytes on disk. Only a listing gives it. }
        notices: { type: array, items: { type: string } }
        pending:
          type: [object, "null"]
          properties:
            call_id: { type: string }
            tool: { type: string }
            input: { type: object }
            approach: { type: [string, "null"], description: The approach that asks. }
    Turn:
      type: object
      required: [number, kind, prompt, status, text, error, outputs, usage, cost, changes]
      properties:
        number: { type: integer }
        kind: { enum: [prompt, execute, push, reset, load] }
        prompt: { type: string }
        status: { enum: [ok, error, interrupted, limit, refused] }
        text: { type: string }
        answer: { type: string, description: The last reply alone. }
        error: { type: [string, "null"] }
        error_code: { type: [string, "null"] }
        outputs: { type: array, items: { type: object }, description: nbformat outputs. }
        parts: { type: array, items: { type: object }, description: Prose and steps in order. }
        usage: { type: object, additionalProperties: { type: integer } }
        cost: { type: [number, "null"], description: US dollars; null for an unknown price. }
        changes: { type: string }
        to_review: { type: integer, description: How many of its changes were left for review. }
        cells_to_review: { type: integer, description: How many cell edits it proposed. }
        cell_diff: { type: string, description: The diff of those edits. }
        effects: { type: string, description: What it changed in words. }
        attachments: { type: array, items: { type: string }, description: Their paths. }
        kept: { type: string, description: "For a keep, the name of the fork. Otherwise empty." }
        replaces:
          type: array
          items: { type: integer }
          description: For a keep, the numbers of the turns that it replaces.
        started: { type: number }
        seconds: { type: number }
    Exploration:
      type: object
      required: [number, turn, approaches]
      properties:
        number: { type: integer }
        turn: { type: integer, description: The turn at which the session stood. }
        started: { type: number }
        approaches:
          type: array
          items:
            type: object
            required: [name, prompt, fork, status, answer, error, figures, scalars, seconds, cost]
            properties:
              name: { type: string }
              prompt: { type: string }
              fork: { type: [string, "null"], description: Its session's name now; null if deleted. }
              status: { enum: [queued, running, ok, error, interrupted, limit, refused] }
              answer: { type: string }
              error: { type: [string, "null"] }
              figures: { type: array, items: { type: object }, description: nbformat outputs. }
              scalars: { type: object, description: The numbers and short texts that it set. }
              effects: { type: string, description: What it changed in words. }
              steps: { type: integer }
              session: { type: string, description: Its fork's id. }
              seconds: { type: number }
              cost: { type: [number, "null"] }
    Servers:
      type: object
      required: [servers, file]
      properties:
        servers:
          type: array
          items:
            type: object
            required: [name, origin, target, state, tools, allowed, problems]
            properties:
              name: { type: string }
              origin: { enum: [setting, project] }
              target: { type: string, description: Its command line or its address. }
              state: { enum: [unagreed, stopped, starting, ready, failed] }
              tools: { type: array, items: { type: string } }
              allowed: { type: array, items: { type: string }, description: These run unasked. }
              problems: { type: array, items: { type: string } }
        file:
          type: [object, "null"]
          required: [path, digest, agreement, text, variables, problems]
          properties:
            path: { type: string }
            digest: { type: string }
            agreement: { enum: [waiting, agreed, declined] }
            has_changed: { type: boolean, description: The user agreed to an earlier version. }
            text: { type: string, description: "The JSON of its servers, to read before agreeing." }
            variables: { type: array, items: { type: string }, description: It passes these on. }
            problems: { type: array, items: { type: string } }
    Node:
      type: object
      required: [number, parent, kind, title, status, changes, started, on_branch, reachable]
      properties:
        number: { type: integer }
        parent: { type: integer, description: 0 for a first turn. }
        kind: { type: string }
        title: { type: string }
        status: { type: string }
        changes: { type: string }
        started: { type: number }
        on_branch: { type: boolean }
        reachable: { type: boolean, description: False once its checkpoint was given up. }
        effects: { type: string, description: What it changed in words. }
        cell: { description: "The id of the notebook's cell that took it, or null." }
    Contents:
      type: object
      required: [variables, files, packages]
      properties:
        variables: { $ref: "#/components/schemas/Described" }
        files: { type: object, additionalProperties: { type: integer } }
        uploads:
          $ref: "#/components/schemas/Described"
          description: The files that are the user's own, each with its path from the project's top.
        packages: { $ref: "#/components/schemas/Described" }
    Described: { type: object, additionalProperties: { type: string } }
    Changes:
      type: object
      required: [added, removed, changed]
      additionalProperties: { $ref: "#/components/schemas/Described" }
    Diff:
      type: object
      required: [variables, files, packages, summary]
      properties:
        variables: { $ref: "#/components/schemas/Changes" }
        files: { $ref: "#/components/schemas/Changes" }
        packages: { $ref: "#/components/schemas/Changes" }
        summary: { type: string }
        lines: { type: string, description: A unified diff of the text files. }
        effects: { type: string, description: The summary in words. }
    Comparison:
      type: object
      required: [matched_by, rows_before, rows_after, rows_added, rows_removed, rows_changed]
      properties:
        matched_by: { type: string }
        name: { type: string }
        old: { type: string, description: What was compared in words. }
        new: { type: string }
        kinds: { type: array, items: { type: string }, description: "[before, after]" }
        rows_before: { type: integer }
        rows_after: { type: integer }
        rows_added: { type: integer }
        rows_removed: { type: integer }
        rows_changed: { type: integer }
        rows_repeated: { type: integer, description: Added rows that repeat another's key. }
        reordered: { type: boolean }
        columns_added: { type: array, items: { type: string } }
        columns_removed: { type: array, items: { type: string } }
        columns_changed: { type: array, items: { type: string } }
        types: { type: object, description: "By column: [before, after]." }
        nulls: { type: object, description: "By column: [before, after]." }
        cells_changed: { type: object, additionalProperties: { type: integer } }
        sample: { type: array, items: { $ref: "#/components/schemas/Described" } }
        added_sample: { type: array, items: { type: array }, description: A heading and some rows. }
        removed_sample: { type: array, items: { type: array } }
    Review:
      type: object
      required: [files, cells, ignored, can_revert]
      properties:
        files: { type: array, items: { $ref: "#/components/schemas/FileChange" } }
        cells: { type: array, items: { $ref: "#/components/schemas/CellChange" } }
        ignored:
          type: array
          items: { $ref: "#/components/schemas/FileChange" }
          description: These are accepted only by name.
        can_revert: { type: boolean }
    CellChange:
      type: object
      required: [cell_id, kind, source, conflict, diff]
      properties:
        cell_id: { type: string }
        kind: { enum: [added, changed, deleted] }
        source: { type: string }
        before: { type: string, description: What it held when the edit was proposed. }
        cell_type: { type: string }
        index: { type: [integer, "null"], description: Its place in the notebook from 0. }
        conflict: { type: [string, "null"] }
        diff: { type: string }
    FileChange:
      type: object
      required: [path, kind, conflict, caution, summary, diff]
      properties:
        path: { type: string, description: From the project's top. }
        kind: { enum: [added, changed, deleted] }
        conflict: { type: [string, "null"], description: Why it cannot be accepted. }
        caution: { type: [string, "null"], description: Why it deserves a closer look. }
        summary: { type: string }
        diff: { type: string }
    Export:
      type: object
      required: [path, state_path, same, different, notes]
      properties:
        path: { type: string, description: From the server's root. }
        state_path: { type: [string, "null"] }
        same:
          type: array
          items: { type: integer }
          description: After `clean`, the indices of the cells that gave the session's output.
        different: { $ref: "#/components/schemas/Described" }
        notes: { type: array, items: { type: string } }
