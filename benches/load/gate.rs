//! Plays Envoy's part towards one sidecar, on one connection.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use h2::SendStream;
use h2::client::ResponseFuture;
use http::Uri;
use prost::Message;

use crate::http2::{Connection, grpc_head};
use crate::messages::{self, CheckReply, Report};
use crate::template::{Attempt, Template};
use crate::traffic::Shape;

pub const TOO_MANY_REQUESTS: i32 = 429;

pub enum Decision {
    Admitted { ticket: Bytes },
    Denied { status: i32 },
}

pub struct Gate {
    connection: Connection,
    check_method: Uri,
    guard_method: Uri,
    checks: Vec<Template>,
    failure: Report,
    access_log: RefCell<SendStream<Bytes>>,
    _access_log_reply: ResponseFuture,
    /// How many entries went to the access log.
    pub reported: Cell<u64>,
}

impl Gate {
    pub async fn connect(listen: &str, shape: Shape) -> Result<Self> {
        let method = |name| Uri::try_from(format!("http://portcullis/envoy.service.{name}"));
        let connection = Connection::open(listen.parse()?).await?;
        let log_method = method("accesslog.v3.AccessLogService/StreamAccessLogs")?;
        let (reply, access_log) = connection.start(grpc_head(&log_method)).await?;
        Ok(Self {
            connection,
            check_method: method("auth.v3.Authorization/Check")?,
            guard_method: method("ext_proc.v3.ExternalProcessor/Process")?,
            checks: shape.requests().map(messages::check).collect(),
            failure: Report::new(401, &[]),
            access_log: access_log.into(),
            _access_log_reply: reply,
            reported: Cell::new(0),
        })
    }

    pub async fn check(&self, attempt: Attempt) -> Result<Decision> {
        let request = attempt.client(&self.checks).fill(attempt);
        let reply = self.connection.call(&self.check_method, request).await?;
        let CheckReply {
            status,
            denial,
            ticket,
        } = CheckReply::decode(reply)?;
        // Envoy goes by the gRPC status alone.
        if status.unwrap_or_default().code == 0 {
            return Ok(Decision::Admitted { ticket });
        }
        let status = denial.and_then(|denial| denial.status);
        Ok(Decision::Denied {
            status: status.context("a denial has no status")?.code,
        })
    }

    pub async fn admit(&self, attempt: Attempt) -> Result<Bytes> {
        match self.check(attempt).await? {
            Decision::Admitted { ticket } => {
                ensure!(!ticket.is_empty(), "a request passed no gate");
                Ok(ticket)
            }
            Decision::Denied { status } => bail!("an attempt within its limits got {status}"),
        }
    }

    pub async fn deny(&self, attempt: Attempt) -> Result<()> {
        match self.check(attempt).await? {
            Decision::Denied {
                status: TOO_MANY_REQUESTS,
            } => Ok(()),
            Decision::Denied { status } => bail!("a blocked attempt got {status}"),
            Decision::Admitted { .. } => bail!("a blocked attempt was admitted"),
        }
    }

    /// An admission, and the report that its password was wrong.
    pub async fn fail(&self, attempt: Attempt) -> Result<()> {
        self.report_failure(&self.admit(attempt).await?)
    }

    pub fn report_failure(&self, ticket: &[u8]) -> Result<()> {
        self.report(&self.failure, ticket)
    }

    pub fn report(&self, report: &Report, ticket: &[u8]) -> Result<()> {
        let entry = report.for_access_log(ticket);
        self.access_log.borrow_mut().send_data(entry, false)?;
        self.reported.update(|count| count + 1);
        Ok(())
    }

    /// An admission, then the guard and the access log, which both see the application's reply.
    pub async fn guarded(&self, attempt: Attempt, reply: &Report) -> Result<()> {
        self.guard(reply, &self.admit(attempt).await?).await
    }

    pub async fn guard(&self, reply: &Report, ticket: &[u8]) -> Result<()> {
        let headers = reply.for_guard(ticket);
        self.connection.call(&self.guard_method, headers).await?;
        self.report(reply, ticket)
    }
}
