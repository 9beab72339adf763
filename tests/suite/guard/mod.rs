//! The response guard and what browsers see, through real Envoy and Redis with two replicas.

mod browsers;
mod captcha;
mod devices;
mod holding;
mod replies;
