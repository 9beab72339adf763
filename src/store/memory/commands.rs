//! The Redis commands that the scripts use, in the forms that they use.

use std::ops::Range;

use redis::Value;

use super::{
    keyspace::{Hash, Keyspace, Stored},
    sorted_set::SortedSet,
};

type Reply<T = Value> = Result<T, &'static str>;

const WRONG_TYPE: &str = "the key holds another type";

pub fn run(keys: &mut Keyspace, command: &[&[u8]]) -> Reply {
    Ok(match *command {
        [b"EXISTS", ref names @ ..] => count(names.iter().filter(|key| keys.get(key).is_some())),
        [b"DEL", ref names @ ..] => count(names.iter().filter(|key| keys.remove(key))),
        [b"PERSIST", key] => Value::Int(keys.expire(key, None).into()),
        [b"PEXPIRE", key, ms] => Value::Int(match number(ms)? {
            ..=0 => keys.remove(key).into(),
            ms => keys.expire(key, Some(keys.now + ms)).into(),
        }),
        [[b'Z', ..], key, ..] => keys.change(
            key,
            Stored::SortedSet(SortedSet::default()),
            |stored| match stored {
                Stored::SortedSet(set) => on_sorted_set(set, command[0], &command[2..]),
                Stored::Hash(_) => Err(WRONG_TYPE),
            },
        )?,
        [[b'H', ..], key, ..] => {
            keys.change(key, Stored::Hash(Hash::new()), |stored| match stored {
                Stored::Hash(hash) => on_hash(hash, command[0], &command[2..]),
                Stored::SortedSet(_) => Err(WRONG_TYPE),
            })?
        }
        _ => return Err("unknown command"),
    })
}

fn on_sorted_set(set: &mut SortedSet, name: &[u8], arguments: &[&[u8]]) -> Reply {
    Ok(match (name, arguments) {
        (b"ZADD", [b"NX", _, member]) if set.score(member).is_some() => Value::Int(0),
        (b"ZADD", [b"NX", score, member] | [score, member]) => {
            Value::Int(set.insert(number(score)?, member).into())
        }
        (b"ZREM", members) => count(members.iter().filter(|member| set.remove(member))),
        (b"ZCARD", []) => Value::Int(set.len() as i64),
        (b"ZSCORE", [member]) => set.score(member).map_or(Value::Nil, score_text),
        (b"ZCOUNT", [least, most]) => count(set.ranks(number(least)?, number(most)?)),
        (b"ZREMRANGEBYSCORE", [least, most]) => {
            Value::Int(set.remove_ranks(set.ranks(number(least)?, number(most)?)) as i64)
        }
        (b"ZRANGE", [first, last, options @ ..]) => {
            let from_either_end = |rank: i64| {
                if rank < 0 {
                    rank + set.len() as i64
                } else {
                    rank
                }
            };
            let (first, last) = (
                from_either_end(number(first)?),
                from_either_end(number(last)?),
            );
            range(
                set,
                first.max(0) as usize..(last + 1).max(0) as usize,
                options,
            )?
        }
        (b"ZRANGEBYSCORE", [least, most, options @ ..]) => {
            range(set, set.ranks(number(least)?, number(most)?), options)?
        }
        _ => return Err("unknown sorted-set command"),
    })
}

fn range(set: &SortedSet, mut ranks: Range<usize>, options: &[&[u8]]) -> Reply {
    let with_scores = options.first() == Some(&&b"WITHSCORES"[..]);
    match options[with_scores.into()..] {
        [] => {}
        [b"LIMIT", skip, most] => {
            ranks.start += number(skip)? as usize;
            ranks.end = ranks.end.min(ranks.start + number(most)? as usize);
        }
        _ => return Err("unknown range option"),
    }
    let values = set.entries(ranks).flat_map(|(score, member)| {
        [
            Some(Value::BulkString(member.to_vec())),
            with_scores.then(|| score_text(*score)),
        ]
    });
    Ok(Value::Array(values.flatten().collect()))
}

fn on_hash(hash: &mut Hash, name: &[u8], arguments: &[&[u8]]) -> Reply {
    Ok(match (name, arguments) {
        (b"HGET", [field]) => hash
            .get(*field)
            .cloned()
            .map_or(Value::Nil, Value::BulkString),
        (b"HGETALL", []) => {
            let flat = hash
                .iter()
                .flat_map(|(field, value)| [field.clone(), value.clone()]);
            Value::Array(flat.map(Value::BulkString).collect())
        }
        (b"HSET", pairs) => {
            let pairs = pairs.as_chunks().0.iter();
            count(
                pairs
                    .filter(|[field, value]| hash.insert(field.to_vec(), value.to_vec()).is_none()),
            )
        }
        (b"HDEL", fields) => count(fields.iter().filter(|field| hash.remove(**field).is_some())),
        _ => return Err("unknown hash command"),
    })
}

fn count(items: impl Iterator) -> Value {
    Value::Int(items.count() as i64)
}

fn score_text(score: i64) -> Value {
    Value::BulkString(score.to_string().into_bytes())
}

fn number(text: &[u8]) -> Reply<i64> {
    match text {
        b"-inf" => Ok(i64::MIN),
        b"+inf" => Ok(i64::MAX),
        _ => str::from_utf8(text)
            .ok()
            .and_then(|text| text.parse().ok())
            .ok_or("not an integer"),
    }
}
