//! Sharing a picture's views with taggers in other workers. Threads would need headers that a plain
//! host does not send.

use hdf_core::Ticket;
use hdf_core::engine::{CpuEngine, Engine, Reply, Request};
use js_sys::{Function, Promise, Uint8Array};
use send_wrapper::SendWrapper;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;

pub struct Helped {
    pub own: CpuEngine,
    pub helpers: SendWrapper<Vec<Function>>,
}

impl Engine for Helped {
    fn submit(&self, request: Request) -> Ticket<'static, Reply> {
        let share = request.views.len().div_ceil(1 + self.helpers.len()).max(1);
        let helpers = std::iter::once(None).chain(self.helpers.iter().map(Some));
        let hand_out = |(views, helper): (&[_], Option<&Function>)| {
            let part = Request {
                views: views.to_vec(),
                ..request.clone()
            };
            // The CPU works only on a ticket that is awaited, so this one costs nothing unless the
            // helper fails.
            (
                helper.and_then(|helper| ask(helper, &part)),
                self.own.submit(part),
            )
        };
        let parts: Vec<_> = request
            .views
            .chunks(share)
            .zip(helpers)
            .map(hand_out)
            .collect();
        Ticket::new(SendWrapper::new(async move {
            let mut reply = Vec::new();
            for (asked, own) in parts {
                let answer = if let Some(asked) = asked {
                    asked.await.ok()
                } else {
                    None
                };
                match answer.and_then(|bytes| {
                    postcard::from_bytes::<Reply>(&Uint8Array::new(&bytes).to_vec()).ok()
                }) {
                    Some(part) => reply.extend(part),
                    None => reply.extend(own.await?),
                }
            }
            Ok(reply)
        }))
    }
}

fn ask(helper: &Function, request: &Request) -> Option<JsFuture> {
    let bytes = Uint8Array::from(&postcard::to_stdvec(request).ok()?[..]);
    Some(Promise::resolve(&helper.call1(&JsValue::NULL, &bytes).ok()?).into())
}
