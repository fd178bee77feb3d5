//! Sharing one pass over a file between two threads.

use std::{mem, panic::resume_unwind, sync::mpsc, thread};

use batch_core::{Error, Result};

/// About how much text is handed over at a time.
const BATCH_BYTES: usize = 128 << 10;

/// Runs `make` on this thread and `take` on another. What `make` is given hands on a batch, and
/// says whether more are wanted. An error of `take` comes first, as it is about an earlier batch.
pub(crate) fn relay<B: Send, M, T: Send>(
    make: impl FnOnce(&dyn Fn(B) -> bool) -> Result<M>,
    take: impl FnOnce(mpsc::Receiver<B>) -> Result<T> + Send,
) -> Result<(M, T)> {
    thread::scope(|scope| {
        let (send, batches) = mpsc::sync_channel(1);
        let taker = scope.spawn(|| take(batches));
        let made = make(&|batch| send.send(batch).is_ok());
        drop(send);
        let taken = taker.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        Ok((made?, taken))
    })
}

/// Takes a record, with its line.
pub(super) type Observer<'a> = &'a mut dyn FnMut(&str, u64) -> Result<()>;

#[derive(Default)]
struct Records {
    text: String,
    /// Where each ends in the text, and its line.
    ends: Vec<(usize, u64)>,
}

/// Lets `observe` see, on another thread, each record that `find` hands on.
pub(super) fn relay_records<T>(
    find: impl FnOnce(Observer<'_>) -> Result<T>,
    mut observe: impl FnMut(&str, u64) -> Result<()> + Send,
) -> Result<T> {
    let make = |send: &dyn Fn(Records) -> bool| {
        let mut batch = Records::default();
        let found = find(&mut |record, line| {
            batch.text.push_str(record);
            batch.ends.push((batch.text.len(), line));
            if batch.text.len() >= BATCH_BYTES && !send(mem::take(&mut batch)) {
                return Err(Error::failed("an earlier record could not be read"));
            }
            Ok(())
        });
        send(batch);
        found
    };
    let take = |batches: mpsc::Receiver<Records>| {
        for Records { text, ends } in batches {
            let mut start = 0;
            for (end, line) in ends {
                observe(&text[mem::replace(&mut start, end)..end], line)?;
            }
        }
        Ok(())
    };
    relay(make, take).map(|(found, ())| found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relayed(bad_to_find: u64, bad_to_observe: u64) -> (Result<(), String>, u64) {
        let check = |line, bad, what| {
            if line == bad { Err(Error::failed(format!("{what} {line}"))) } else { Ok(()) }
        };
        let mut last = 0;
        let result = relay_records(
            |hand_on| {
                (1..=200_000).try_for_each(|line| {
                    check(line, bad_to_find, "found")?;
                    hand_on(&line.to_string(), line)
                })
            },
            |record, line| {
                assert_eq!((record, line), (&*line.to_string(), last + 1));
                last = line;
                check(line, bad_to_observe, "observed")
            },
        );
        (result.map_err(|error| error.to_string()), last)
    }

    #[test]
    fn every_record_arrives_in_order_and_the_earlier_error_wins() {
        assert_eq!(relayed(0, 0), (Ok(()), 200_000));
        assert_eq!(relayed(9, 0), (Err("found 9".to_owned()), 8));
        assert_eq!(relayed(9, 8), (Err("observed 8".to_owned()), 8));
        assert_eq!(relayed(0, 8), (Err("observed 8".to_owned()), 8));
    }
}
