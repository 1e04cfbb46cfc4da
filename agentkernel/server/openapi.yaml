openapi: 3.1.0
info:
  title: agentkernel
  version: "1"
  description: >-
    Routes under `{base_url}agentkernel/` of a Jupyter server. They use the server's own
    authentication, and its authorizer with the resource `agentkernel`. Running a turn, an action,
    an approval and the channel need the action `execute`. A body may have 16 MiB.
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
  /sessions/{id}/{action}:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: action
        in: path
        required: true
        schema: { enum: [interrupt, undo, redo, pause, restore] }
    post:
      summary: Act on a session. `notices` names what a move could not bring back.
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
  responses:
    Session:
      description: The session
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Session" }
    Error:
      description: >-
        400 INVALID_INPUT; 403 from the server, or TRUST_REQUIRED; 404 NOT_FOUND or
        SESSION_NOT_FOUND; 409 SESSION_BUSY, SESSION_LOCKED or ALREADY_EXISTS; 410 SESSION_EXPIRED;
        413 LIMIT_EXCEEDED; 507 STORAGE_ERROR; 500 for any other code.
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
        busy: { type: boolean }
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
    Turn:
      type: object
      required: [number, kind, prompt, status, text, error, outputs, usage, cost, changes]
      properties:
        number: { type: integer }
        kind: { enum: [prompt, execute, push, reset, load] }
        prompt: { type: string }
        status: { enum: [ok, error, interrupted, limit, refused] }
        text: { type: string }
        error: { type: [string, "null"] }
        error_code: { type: [string, "null"] }
        outputs: { type: array, items: { type: object }, description: nbformat outputs. }
        parts: { type: array, items: { type: object }, description: Prose and steps in order. }
        usage: { type: object, additionalProperties: { type: integer } }
        cost: { type: [number, "null"], description: US dollars; null for an unknown price. }
        changes: { type: string }
        started: { type: number }
        seconds: { type: number }
