//! tonic's prost codec, with buffers that fit a Check.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::BufferSettings;
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

/// tonic would allocate 8 KiB twice for each call. These grow as needed.
const REPLY_BYTES: usize = 512;
const REQUEST_BYTES: usize = 1024;
const YIELD_THRESHOLD: usize = 32 << 10;

#[derive(Default)]
pub struct Codec<Reply, Request>(PhantomData<(Reply, Request)>);

impl<Reply, Request> tonic::codec::Codec for Codec<Reply, Request>
where
    Reply: Message + 'static,
    Request: Message + Default + 'static,
{
    type Encode = Reply;
    type Decode = Request;
    type Encoder = ProstEncoder<Reply>;
    type Decoder = ProstDecoder<Request>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Reply, Request>::raw_encoder(BufferSettings::new(REPLY_BYTES, YIELD_THRESHOLD))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<Reply, Request>::raw_decoder(BufferSettings::new(
            REQUEST_BYTES,
            YIELD_THRESHOLD,
        ))
    }
}
