//! A message encoded once, with fixed-width blanks that each call fills in.

use bytes::Bytes;

pub const ACCOUNT: &str = "<account->";
pub const ADDRESS: &str = "<address------>";
/// Differs in every call, like a password or a request id.
pub const SERIAL: &str = "<serial---->";

/// Who makes a call. Equal numbers are the same account, or the same address.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub account: u64,
    pub address: u64,
}

impl Attempt {
    /// A stuffing run: every account is new, and each address tries ten, well apart.
    pub fn stuffing(number: u64) -> Self {
        const BOTS_AT_ONCE: u64 = 4096;
        Self {
            account: number,
            address: number / (10 * BOTS_AT_ONCE) * BOTS_AT_ONCE + number % BOTS_AT_ONCE,
        }
    }

    /// A new account from one of the first `count` addresses.
    pub fn from_addresses(number: u64, count: u64) -> Self {
        Self {
            account: number,
            address: scatter(number) % count,
        }
    }

    /// One of the first `count` accounts from a new address.
    pub fn at_accounts(number: u64, count: u64) -> Self {
        Self {
            account: scatter(number) % count,
            address: number,
        }
    }

    /// An account that is only ever tried from an address of its own.
    pub fn solitary(number: u64) -> Self {
        Self {
            account: number,
            address: number,
        }
    }

    /// Always the same one for an account, since each client spells names in its own way.
    pub fn client<T>(self, clients: &[T]) -> &T {
        &clients[self.account as usize % clients.len()]
    }
}

/// Multiplying by a prime visits every remainder equally often, but out of order.
fn scatter(number: u64) -> u64 {
    number * 2_654_435_761
}

pub struct Template {
    encoded: Bytes,
    accounts: Vec<usize>,
    addresses: Vec<usize>,
    serials: Vec<usize>,
}

impl Template {
    pub fn new(encoded: Bytes) -> Self {
        let find = |blank| memchr::memmem::find_iter(&encoded, blank).collect();
        Self {
            accounts: find(ACCOUNT),
            addresses: find(ADDRESS),
            serials: find(SERIAL),
            encoded,
        }
    }

    pub fn fill(&self, attempt: Attempt) -> Bytes {
        let mut message = self.encoded.to_vec();
        let mut put = |offsets: &[usize], text: &[u8]| {
            for &offset in offsets {
                message[offset..offset + text.len()].copy_from_slice(text);
            }
        };
        put(
            &self.accounts,
            &digits::<{ ACCOUNT.len() }>(attempt.account),
        );
        put(&self.addresses, &address(attempt.address));
        put(&self.serials, &digits::<{ SERIAL.len() }>(rand::random()));
        message.into()
    }
}

fn digits<const WIDTH: usize>(mut number: u64) -> [u8; WIDTH] {
    let mut text = [0; WIDTH];
    for digit in text.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    text
}

/// One of 29 million addresses in the reserved 240.0.0.0/4, all equally long. They only ever
/// appear inside messages.
pub fn address(number: u64) -> [u8; ADDRESS.len()] {
    let octet = |shift: u32| 100 + ((number >> shift) & 127);
    let octets = [240 + (number >> 21) % 14, octet(14), octet(7), octet(0)];
    let mut text = [b'.'; ADDRESS.len()];
    for (place, octet) in text.chunks_mut(4).zip(octets) {
        place[..3].copy_from_slice(&digits::<3>(octet));
    }
    text
}
