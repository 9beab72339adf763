//! A real Redis on its own port and folder.

use std::path::Path;
use std::process::Command;

use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::process::{PATIENCE, Process, free_port, program};

pub struct Redis {
    pub process: Process,
    pub port: u16,
    pub folder: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        Self::start_with("redis-server", &[]).await
    }

    /// `arguments` come last, so they beat the defaults: loopback and no persistence.
    pub async fn start_with(server: &str, arguments: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), &program(server), arguments).await
    }

    /// For a folder that already holds a dump.
    pub async fn start_in(folder: TempDir, server: &Path, arguments: &[&str]) -> Self {
        let port = free_port();
        let mut command = Command::new(server);
        command
            .current_dir(folder.path())
            .args([
                "--bind",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "--save",
                "",
            ])
            .args(arguments);
        let mut redis = Self {
            process: Process::spawn(command),
            port,
            folder,
        };
        redis.ready().await;
        redis
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Kills it if it still runs, and starts it on the same port and folder.
    pub async fn restart(&mut self) {
        self.process.respawn();
        self.ready().await;
    }

    pub async fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        let reply = self.try_query(command).await;
        reply.unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    pub async fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        let patient = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let mut connection = redis::Client::open(self.url())?
            .get_multiplexed_async_connection_with_config(&patient)
            .await?;
        redis::cmd(command[0])
            .arg(&command[1..])
            .query_async(&mut connection)
            .await
    }

    pub async fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.query(&["KEYS", pattern]).await;
        keys.sort();
        keys
    }

    /// How often a command has run, inside scripts too. `command` is in lower case.
    pub async fn calls(&self, command: &str) -> u64 {
        let stats: String = self.query(&["INFO", "commandstats"]).await;
        let line = stats.split_once(&format!("cmdstat_{command}:calls="));
        line.map_or(0, |(_, rest)| {
            rest.split(',').next().unwrap().parse().unwrap()
        })
    }

    /// Any answer but LOADING will do, since the server may want a password.
    async fn ready(&mut self) {
        let port = self.port;
        let ping = async || {
            let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
            stream.write_all(b"PING\r\n").await?;
            let mut answer = [0; 5];
            stream.read_exact(&mut answer).await?;
            std::io::Result::Ok(answer)
        };
        self.process
            .wait_until("Redis answers", async || {
                ping().await.is_ok_and(|answer| &answer != b"-LOAD")
            })
            .await;
    }
}
