CREATE TABLE `checking` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` text DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO checking VALUES ('0', '12499898', '2', 'mm');
INSERT INTO checking VALUES ('1', '12499899', '1', 'm');
CREATE TABLE `journal` (
  `transfer` bigint(20) DEFAULT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `note` text DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO journal VALUES ('1', '101', NULL);
INSERT INTO journal VALUES ('2', '102', NULL);
CREATE TABLE `savings` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` text DEFAULT NULL,
  `c0` mediumint(9) DEFAULT NULL,
  `c1` int(10) unsigned DEFAULT NULL,
  `c2` bit(3) DEFAULT NULL,
  `c3` year(4) DEFAULT NULL,
  `c4` decimal(12,2) DEFAULT NULL,
  `c5` float DEFAULT NULL,
  `c6` double(7,2) DEFAULT NULL,
  `c7` char(4) DEFAULT NULL,
  `c8` varchar(5) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT NULL,
  `c9` binary(4) DEFAULT NULL,
  `c10` blob DEFAULT NULL,
  `c11` geometry DEFAULT NULL,
  `c12` enum('a','b') DEFAULT NULL,
  `c13` set('a','b') DEFAULT NULL,
  `c14` date DEFAULT NULL,
  `c15` time(3) DEFAULT NULL,
  `c16` datetime DEFAULT NULL,
  `c17` timestamp(6) NULL DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO savings VALUES ('0', '12500203', '2', 'mm', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO savings VALUES ('1', '12500000', '0', '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
