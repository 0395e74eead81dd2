//! A data directory on a small loop-mounted ext4, which can be filled or lose its power.

use std::fs::File;
use std::process::Command;

use pupca_tests::{Pupca, arg, eventually, run, unused_port};
use rustix::process::Signal;

pub struct Volume {
    pub pupca: Pupca,
}

impl Volume {
    /// A new CA on a new volume, with no server yet.
    pub fn new() -> Self {
        let mut volume = Self { pupca: Pupca::empty() };
        volume.pupca.set_port(unused_port());
        let image = volume.pupca.path("image");
        File::create(&image).unwrap().set_len(32 << 20).unwrap();
        let options = ["-q", "-m", "0", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0"];
        run(Command::new("mkfs.ext4").args(options).arg(image)).success();
        std::fs::create_dir(volume.pupca.data_dir()).unwrap();
        volume.mount();
        volume.pupca.cli(&["init", "--key-type", "p256"]).success();
        volume
    }

    /// Ends the server, and leaves on the volume only what had reached its device by then.
    pub fn cut_power(&mut self) {
        let [image, copy] = ["image", "copy"].map(|name| self.pupca.path(name));
        let process = self.pupca.process();
        process.signal(Signal::STOP);
        eventually("every thread has left the kernel", || {
            let mut threads = std::fs::read_dir(format!("/proc/{}/task", process.pid())).unwrap().flatten();
            threads.all(|it| std::fs::read_to_string(it.path().join("stat")).is_ok_and(|stat| stat.contains(") T ")))
        });
        std::fs::copy(&image, &copy).unwrap();
        self.pupca.kill();
        self.unmount().success();
        std::fs::rename(copy, image).unwrap();
        self.mount();
    }

    /// Takes all the space that is left.
    pub fn fill(&self) {
        let ballast = File::create(self.pupca.data_dir().join("ballast")).unwrap();
        let grow = || {
            rustix::fs::fallocate(
                &ballast,
                rustix::fs::FallocateFlags::empty(),
                ballast.metadata().unwrap().len(),
                4096,
            )
        };
        assert_eq!(std::iter::repeat_with(grow).find_map(Result::err), Some(rustix::io::Errno::NOSPC));
    }

    pub fn make_room(&self) {
        std::fs::remove_file(self.pupca.data_dir().join("ballast")).unwrap();
    }

    /// The long commit interval keeps ext4 from saving by itself what pupca did not sync.
    fn mount(&self) {
        let places = [self.pupca.path("image"), self.pupca.data_dir()].map(arg);
        run(Command::new("mount").args(["-o", "loop,commit=600"]).args(places)).success();
    }

    fn unmount(&self) -> pupca_tests::Run {
        run(Command::new("umount").arg("--lazy").arg(self.pupca.data_dir()))
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        self.pupca.kill();
        self.unmount();
    }
}
