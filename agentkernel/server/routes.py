"""Which handler serves which path. `openapi.yaml` describes them."""

from agentkernel.server import handlers, streaming

_SESSION = "/agentkernel/sessions/([^/]+)"
ROUTES = [
    ("/agentkernel/openapi.yaml", handlers.OpenApiHandler),
    ("/agentkernel/sessions", handlers.SessionsHandler),
    (_SESSION, handlers.SessionHandler),
    (f"{_SESSION}/messages", handlers.MessagesHandler),
    (f"{_SESSION}/turns", streaming.TurnsHandler),
    *((f"{_SESSION}/({view})", handlers.ViewHandler) for view in handlers.VIEWS),
    (f"{_SESSION}/diff", handlers.DiffHandler),
    (f"{_SESSION}/compare", handlers.CompareHandler),
    *((f"{_SESSION}/({name})", handlers.ActionHandler) for name in handlers.ACTIONS),
    *((f"{_SESSION}/({name})", handlers.DecisionHandler) for name in handlers.DECISIONS),
    (f"{_SESSION}/fork", handlers.ForkHandler),
    (f"{_SESSION}/explorations", handlers.ExplorationsHandler),
    (f"{_SESSION}/keep", handlers.KeepHandler),
    (f"{_SESSION}/export", handlers.ExportHandler),
    (f"{_SESSION}/verify", handlers.VerifyHandler),
    (f"{_SESSION}/gc", handlers.CollectHandler),
    (f"{_SESSION}/approvals/([^/]+)", handlers.ApprovalHandler),
    (f"{_SESSION}/servers", handlers.ServersHandler),
    (f"{_SESSION}/attach-kernel", handlers.KernelHandler),
    (f"{_SESSION}/pull", handlers.PullHandler),
    (f"{_SESSION}/file", handlers.FileHandler),
    (f"{_SESSION}/channel", streaming.ChannelHandler),
]
