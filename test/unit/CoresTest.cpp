#include "nn/Runtime/Cores.h"

#include "gtest/gtest.h"

#include <filesystem>
#include <fstream>
#include <map>

namespace fs = std::filesystem;

/// The cores that 16 come to under these files, of which "list" has the groups.
static long applyFiles(const std::map<std::string, std::string> &files) {
  fs::path root =
      fs::path(testing::TempDir()) / ("cores" + std::to_string(getpid()));
  for (const auto &[name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  long cores = applyGroups(16, (root / "list").c_str(), root.c_str());
  fs::remove_all(root);
  return cores;
}

TEST(Cores, WithoutAQuotaAllCount) {
  EXPECT_EQ(applyFiles({}), 16);
  EXPECT_EQ(applyFiles({{"list", "0::/\n"}, {"cpu.max", "max 100000\n"}}), 16);
  EXPECT_EQ(applyFiles({{"list", "0::/\n"}, {"cpu.max", "9900000 100000\n"}}),
            16);
}

TEST(Cores, AQuotaRoundsUp) {
  EXPECT_EQ(applyFiles({{"list", "0::/\n"}, {"cpu.max", "250000 100000\n"}}),
            3);
  EXPECT_EQ(applyFiles({{"list", "0::/\n"}, {"cpu.max", "1000 100000\n"}}), 1);
}

TEST(Cores, TheLeastQuotaOfAnyAncestorHolds) {
  EXPECT_EQ(applyFiles({{"list", "0::/a/b/c\n"},
                        {"a/cpu.max", "200000 100000\n"},
                        {"a/b/c/cpu.max", "400000 100000\n"},
                        {"other/cpu.max", "100000 100000\n"}}),
            2);
}

TEST(Cores, VersionOneInAContainer) {
  EXPECT_EQ(applyFiles({{"list", "5:cpuset:/x\n3:cpu,cpuacct:/docker/1\n"},
                        {"cpu/cpu.cfs_quota_us", "200000\n"},
                        {"cpu/cpu.cfs_period_us", "50000\n"}}),
            4);
  EXPECT_EQ(applyFiles({{"list", "3:cpu:/\n"},
                        {"cpu/cpu.cfs_quota_us", "-1\n"},
                        {"cpu/cpu.cfs_period_us", "100000\n"}}),
            16);
}
