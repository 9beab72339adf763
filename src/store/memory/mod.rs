//! The `memory` store: the same scripts, in an embedded Lua, over a bounded keyspace.

mod commands;
mod keyspace;
mod sorted_set;

use std::sync::Arc;

use mlua::{Function, Lua, LuaString, Variadic};
use parking_lot::Mutex;
use redis::Value;

use self::keyspace::Keyspace;
use super::{Answer, Call, Fault, Health, NodeReport, Script};
use crate::clock::Clock;

pub struct Memory {
    /// Locked for a whole script, which makes it atomic.
    interpreter: Mutex<Interpreter>,
    keyspace: Arc<Mutex<Keyspace>>,
    capacity: usize,
    clock: Clock,
}

struct Interpreter {
    lua: Lua,
    scripts: Vec<Function>,
}

impl Memory {
    pub fn new(capacity: usize, clock: Clock) -> mlua::Result<Self> {
        let keyspace = Arc::<Mutex<Keyspace>>::default();
        let interpreter = Mutex::new(Interpreter::new(keyspace.clone())?);
        Ok(Self {
            interpreter,
            keyspace,
            capacity,
            clock,
        })
    }

    pub fn run(&self, call: &Call) -> Result<Answer, Fault> {
        let interpreter = self.interpreter.lock();
        let now = self.clock.millis();
        if self.entries_at(now) >= self.capacity && call.script.admits() {
            return Err(Fault::Full);
        }
        let reply = interpreter.run(call, now);
        let reply = reply.map_err(|error| Fault::Failed(error.to_string().into()))?;
        Answer::split(reply, 1)?.next().ok_or(Fault::Slow)
    }

    pub fn health(&self) -> Health {
        let _no_script_is_running = self.interpreter.lock();
        let entries = self.entries_at(self.clock.millis());
        let node = NodeReport {
            address: "memory".into(),
            up: entries < self.capacity,
            used_memory: entries as u64,
            max_memory: self.capacity as u64,
            eviction_policy: "noeviction".into(),
            append_only: false,
            has_saved: false,
        };
        Health {
            fault: (!node.up).then_some(Fault::Full),
            nodes: vec![node],
        }
    }

    fn entries_at(&self, now: u64) -> usize {
        let mut keyspace = self.keyspace.lock();
        keyspace.advance(now as i64);
        keyspace.entries
    }
}

impl Interpreter {
    fn new(keyspace: Arc<Mutex<Keyspace>>) -> mlua::Result<Self> {
        let lua = Lua::new();
        let call = lua.create_function(move |lua, words: Variadic<LuaString>| {
            let words: Vec<_> = words.iter().map(LuaString::as_bytes).collect();
            let words: Vec<&[u8]> = words.iter().map(|word| &**word).collect();
            let reply = commands::run(&mut keyspace.lock(), &words);
            to_lua(lua, reply.map_err(mlua::Error::runtime)?)
        })?;
        lua.globals()
            .set("redis", lua.create_table_from([("call", call)])?)?;
        // The first line holds flags for Redis, and is not Lua.
        let load = |script: Script| {
            lua.load(format!("--{}", script.bundle().source))
                .into_function()
        };
        let scripts = Script::ALL
            .iter()
            .map(|(script, _)| load(*script))
            .collect::<Result<_, _>>()?;
        Ok(Self { lua, scripts })
    }

    fn run(&self, call: &Call, now: u64) -> mlua::Result<Value> {
        let now = now.to_string();
        let arguments = std::iter::once(now.as_bytes()).chain(call.arguments());
        let globals = self.lua.globals();
        globals.raw_set("KEYS", self.strings(call.keys())?)?;
        globals.raw_set("ARGV", self.strings(arguments)?)?;
        from_lua(self.scripts[call.script as usize].call(())?)
    }

    fn strings<'a>(&self, texts: impl Iterator<Item = &'a [u8]>) -> mlua::Result<Vec<LuaString>> {
        texts.map(|text| self.lua.create_string(text)).collect()
    }
}

/// As Redis hands a command's reply to a script.
fn to_lua(lua: &Lua, value: Value) -> mlua::Result<mlua::Value> {
    Ok(match value {
        Value::Int(number) => mlua::Value::Number(number as f64),
        Value::BulkString(bytes) => mlua::Value::String(lua.create_string(bytes)?),
        Value::Array(values) => {
            let values = values.into_iter().map(|value| to_lua(lua, value));
            mlua::Value::Table(lua.create_sequence_from(values.collect::<Result<Vec<_>, _>>()?)?)
        }
        _ => mlua::Value::Boolean(false),
    })
}

/// As Redis hands a script's result to its client.
fn from_lua(value: mlua::Value) -> mlua::Result<Value> {
    Ok(match value {
        mlua::Value::Boolean(true) => Value::Int(1),
        mlua::Value::Integer(number) => Value::Int(number),
        mlua::Value::Number(number) => Value::Int(number as i64),
        mlua::Value::String(text) => Value::BulkString(text.as_bytes().to_vec()),
        mlua::Value::Table(table) => {
            let values = table.sequence_values().map(|value| from_lua(value?));
            Value::Array(values.collect::<Result<_, _>>()?)
        }
        _ => Value::Nil,
    })
}
