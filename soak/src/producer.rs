//! One thread's messages to one loop, by every way in.

use std::time::Duration;

use fastrand::Rng;
use mainspring::{Error, Mode, Refusal, SendError, When, task};

use crate::counts::Count;
use crate::ledger::{OrderCheck, Receipt, Token};
use crate::loops::{Message, Senders};

const DELAY: Duration = Duration::from_millis(1);

pub struct Producer {
    to: Senders,
    rng: Rng,
    // Order is promised among the sends of each of these kinds, and not between them.
    immediate: OrderCheck,
    delayed: OrderCheck,
    asynchronous: OrderCheck,
    urgent: OrderCheck,
    blocks: OrderCheck,
    latest: OrderCheck,
}

impl Producer {
    pub fn new(to: Senders, rng: Rng) -> Self {
        let [immediate, delayed, asynchronous, urgent, blocks, latest] = Default::default();
        Self { to, rng, immediate, delayed, asynchronous, urgent, blocks, latest }
    }

    pub fn send_one(&mut self) {
        let (token, seed) = (Token::issue(), self.rng.u64(..));
        let receipt = token.receipt();
        let unordered = Message { token, order: None, precedes: None, seed };
        let way = self.rng.u8(..100);
        let Senders { sender, bounded, poster, .. } = &self.to;
        let into = |order: &OrderCheck, message| Message { order: Some(order.clone()), ..message };
        let now = |message| into(&self.immediate, message);
        let closure = |message| move |app: &mut _, main: &_| Message::handle(app, main, message);
        match way {
            0..5 => self.owe(receipt, sender.send_after(DELAY, into(&self.delayed, unordered))),
            5..10 => {
                let message = into(&self.asynchronous, unordered);
                self.owe(receipt, sender.send_when(When::NOW.asynchronous(), message));
            }
            10..13 => self.owe(receipt, sender.send_when(When::FRONT, unordered)),
            13..16 => {
                let message = into(&self.blocks, unordered);
                self.owe(
                    receipt,
                    poster.perform(Mode::DEFAULT, move |_, _| message.check_delivery()),
                );
            }
            16..26 => self.owe(receipt, poster.post(closure(now(unordered)))),
            26..31 => self.owe(receipt, bounded.send_blocking(When::NOW, now(unordered))),
            31..36 => match bounded.send(now(unordered)) {
                Err(error) if error.reason() == Refusal::Full => refuse(receipt),
                sent => self.owe(receipt, sent),
            },
            // It takes the place of the one that it replaces, so it may run early but never late.
            36..41 => {
                let precedes = Some(self.immediate.clone());
                let message = into(&self.latest, Message { precedes, ..unordered });
                self.enter(receipt, sender.send_latest(When::NOW, message));
            }
            41..48 => self.cancel(When::NOW, now(unordered)),
            48..50 => self.cancel(When::after(Duration::from_secs(3_600)), unordered),
            50 => self.remove_later(now(unordered)),
            51 => self.await_task(unordered),
            52..57 => {
                let message = into(&self.urgent, unordered);
                self.owe(receipt, sender.send_when(When::NOW.urgent(), message));
            }
            57..60 => _ = self.enter(receipt, sender.send_throttled(DELAY, unordered)),
            _ => self.owe(receipt, sender.send(now(unordered))),
        }
    }

    fn cancel(&self, when: When, message: Message) {
        let receipt = message.token.receipt();
        let Some(ticket) = self.enter(receipt, self.to.sender.send_when(when, message)) else {
            return;
        };
        if self.to.sender.cancel(ticket) {
            receipt.forbid();
        } else if self.to.is_long_lived {
            receipt.owe();
        }
    }

    fn remove_later(&self, message: Message) {
        let seed = message.seed;
        self.enter(message.token.receipt(), self.to.sender.send(message));
        self.to.sender.remove_later(move |message| message.seed == seed);
    }

    fn await_task(&self, message: Message) {
        let (receipt, seed) = (message.token.receipt(), message.seed);
        let spawned = self.to.sender.handle().spawn(async move {
            task::yield_now().await;
            message.check_delivery();
            Count::Tasks.note();
            message.seed
        });
        match self.enter(receipt, spawned).map(|task| task.wait()) {
            Some(Err(Error::Cancelled)) if !self.to.is_long_lived => {}
            Some(result) => assert_eq!(result.expect("a resident finishes its tasks"), seed),
            None => {}
        }
    }

    /// Records a send that nothing will cancel.
    fn owe<T, M>(&self, receipt: Receipt, sent: Result<T, SendError<M>>) {
        if self.enter(receipt, sent).is_some() && self.to.is_long_lived {
            receipt.owe();
        }
    }

    fn enter<T, M>(&self, receipt: Receipt, sent: Result<T, SendError<M>>) -> Option<T> {
        match &sent {
            Ok(_) => receipt.accept(),
            Err(error) if self.to.is_long_lived => panic!("a live loop refused a message: {error}"),
            Err(_) => refuse(receipt),
        }
        sent.ok()
    }
}

fn refuse(receipt: Receipt) {
    receipt.forbid();
    Count::Refused.note();
}
